"""What any part may use: errors, JSON, text, threads, paths and the types of fields."""
