// Which calls run unasked and which never do, with the meaning that Claude Code gives its modes.

import { absolute, covers, escaped, real, within } from "./paths.mjs";
import { fits, onlyReads, plainCommands, possibleCommands } from "./shell.mjs";

export const OUTPUT = "StructuredOutput";

// For each file tool, the tools whose path rules bear on it.
const ALLOWED_BY = { Read: ["Read"], Edit: ["Edit"], Write: ["Edit", "Write"] };
const DENIED_BY = { Read: ["Read"], Edit: ["Read", "Edit"], Write: ["Read", "Edit", "Write"] };
// An edit to one of these is as good as a command, so `acceptEdits` does not cover it.
const SENSITIVE =
  /^\.(git|pi|claude|vscode|idea|husky|gitconfig|gitmodules|mcp\.json|(bash|zsh)rc|(bash_|z)?profile)$/i;

function names({ toolName }, name) {
  const wild = new RegExp(`^${toolName.split("*").map(escaped).join(".*")}$`);
  return wild.test(name) || (toolName.startsWith("mcp__") && name.startsWith(`${toolName}__`));
}

const whole = (rules, name) => rules.some((rule) => !rule.ruleContent && names(rule, name));

const patterns = (rules, tools) =>
  rules
    .filter((rule) => rule.ruleContent && tools.includes(rule.toolName))
    .map((rule) => rule.ruleContent);

export class Policy {
  constructor({ mode, allow, deny, directories }) {
    this.mode = mode;
    this.rules = { allow, deny, ask: [] };
    this.directories = directories;
  }

  offers(name) {
    return name === OUTPUT || !whole(this.rules.deny, name);
  }

  /** "allow", "deny" or "ask". `hooked` is what the hooks have decided, if anything. */
  judge(name, input, cwd, hooked) {
    if (name === OUTPUT) return "allow";
    if (this.forbids(name, input, cwd)) return "deny";
    const mustAsk = hooked === "ask" || this.#catches(this.rules.ask, name, input, cwd);
    const free = hooked === "allow" || this.mode === "bypassPermissions";
    if (!mustAsk && (free || this.#allows(name, input, cwd))) return "allow";
    return this.mode === "dontAsk" ? "deny" : "ask";
  }

  forbids(name, input, cwd) {
    return this.#catches(this.rules.deny, name, input, cwd);
  }

  update({ type, behavior, rules, mode, directories }) {
    const others = (old, gone) =>
      old.filter((a) => !gone.some((b) => JSON.stringify(a) === JSON.stringify(b)));
    if (type === "setMode") this.mode = mode;
    else if (type === "addRules") this.rules[behavior].push(...rules);
    else if (type === "replaceRules") this.rules[behavior] = rules;
    else if (type === "removeRules") this.rules[behavior] = others(this.rules[behavior], rules);
    else if (type === "addDirectories") this.directories.push(...directories);
    else if (type === "removeDirectories") this.directories = others(this.directories, directories);
  }

  #catches(rules, name, input, cwd) {
    const touches = (tool, path) =>
      patterns(rules, DENIED_BY[tool]).some(
        (p) => covers(p, path, cwd, true) || covers(p, real(path), cwd, true),
      );
    if (whole(rules, name)) return true;
    if (name in DENIED_BY) return touches(name, input.file_path);
    if (name !== "Bash" || !rules.length) return false;
    const banned = patterns(rules, ["Bash"]);
    const refused = (words) =>
      banned.some((pattern) => fits(pattern, words)) ||
      words.some(
        (word, at) =>
          at && touches(/>$/.test(words[at - 1]) ? "Write" : "Read", absolute(word, cwd)),
      );
    const commands = [...possibleCommands(input.command), ...(plainCommands(input.command) ?? [])];
    return banned.includes(input.command.trim()) || commands.some(refused);
  }

  #allows(name, input, cwd) {
    const { allow } = this.rules;
    if (whole(allow, name)) return true;
    if (name === "Bash") {
      const allowed = patterns(allow, ["Bash"]);
      const mayRead = (word) => this.#allows("Read", { file_path: absolute(word, cwd) }, cwd);
      const fine = (words) =>
        allowed.some((pattern) => fits(pattern, words)) || onlyReads(words, mayRead);
      return (
        allowed.includes(input.command.trim()) ||
        (plainCommands(input.command)?.every(fine) ?? false)
      );
    }
    if (!(name in ALLOWED_BY)) return false;
    const path = real(input.file_path);
    if (patterns(allow, ALLOWED_BY[name]).some((pattern) => covers(pattern, path, cwd, false)))
      return true;
    return [cwd, ...this.directories].some((folder) => {
      const steps = within(real(absolute(folder, cwd)), path);
      if (steps === null || name === "Read") return steps !== null;
      return this.mode === "acceptEdits" && !steps.some((step) => SENSITIVE.test(step));
    });
  }
}
