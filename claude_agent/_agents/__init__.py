"""What an application shares between runs: agents, budgets, keys, skills and memory."""
