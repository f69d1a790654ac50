// Which calls run unasked and which never do, with the meaning that Claude Code gives its modes.

import { existsSync } from "node:fs";
import { resolve, sep } from "node:path";
import { absolute, coverage, from, real, within } from "./paths.mjs";
import * as shell from "./shell.mjs";

export const OUTPUT = "StructuredOutput";

// For each file tool, the tools whose path rules bear on it.
const ALLOWED_BY = { Read: ["Read"], Edit: ["Edit"], Write: ["Edit", "Write"] };
const FILE_TOOLS = Object.keys(ALLOWED_BY);
const DENIED_BY = { Read: ["Read"], Edit: FILE_TOOLS, Write: FILE_TOOLS };
// An edit to one of these is as good as a command, so no rule covers it, nor does `acceptEdits`.
const SENSITIVE = `.git .gitconfig .gitmodules .pi .claude .mcp.json .vscode .idea .husky
  .bashrc .bash_profile .zshrc .zprofile .profile`.split(/\s+/);

/** A tool's name in the characters that the model APIs take, as Claude Code spells it. */
export const spelt = (name) => name.replace(/[^\w-]/g, "_");

function names({ toolName }, name, broad) {
  // A server's name covers its tools. Either name may hold a `__`, which `broad` allows for.
  const server = toolName.startsWith("mcp__") && (broad || toolName.split("__").length === 2);
  const rest = server ? "(__.*)?" : "";
  return new RegExp(`^${toolName.split("*").map(spelt).join(".*")}${rest}$`).test(name);
}

function sensitive(path, cwd) {
  const steps = (folder, file) => within(folder, file) ?? file.split(sep);
  const both = [...steps(cwd, path), ...steps(real(cwd), real(path))];
  return both.some((step) => SENSITIVE.includes(step.toLowerCase()));
}

const whole = (rules, name, broad) =>
  rules.some((rule) => !rule.ruleContent && names(rule, name, broad));

const patterns = (rules, tools) =>
  rules
    .filter((rule) => rule.ruleContent && tools.includes(rule.toolName))
    .map((rule) => rule.ruleContent);

export class Policy {
  constructor({ mode, allow, deny, ask = [], directories }) {
    this.mode = mode;
    this.rules = { allow, deny, ask };
    this.directories = directories;
  }

  offers(name) {
    return name === OUTPUT || !whole(this.rules.deny, name, true);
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
    if (whole(rules, name, true)) return true;
    const touches = (tool, paths) => {
      const tests = patterns(rules, DENIED_BY[tool]).map((p) => coverage(p, cwd, true));
      const caught = (path) => tests.some((covers) => covers(path));
      return tests.length > 0 && [...new Set(paths)].some((p) => caught(p) || caught(real(p)));
    };
    if (FILE_TOOLS.includes(name)) return touches(name, [input.file_path]);
    if (name !== "Bash" || !rules.length) return false;

    const commands = shell.possibleCommands(input.command);
    if (patterns(rules, ["Bash"]).some((p) => shell.mayRun(p, input.command, commands)))
      return true;
    const folders = new Set([cwd]);
    const everywhere = (path) => [...folders].map((folder) => from(folder, path));
    for (const { words } of commands.filter(({ words }) => shell.changesFolder(words)))
      for (const folder of everywhere(words.length > 1 ? words.at(-1) : "~"))
        if (existsSync(folder)) folders.add(real(folder));
    const files = commands.map(shell.filesOf);
    const named = (tool) => files.flatMap((paths) => paths[tool]).flatMap(everywhere);
    return ["Read", "Write"].some((tool) => touches(tool, named(tool)));
  }

  #allows(name, input, cwd) {
    const { allow } = this.rules;
    const edits = name === "Edit" || name === "Write";
    if (edits && sensitive(input.file_path, cwd)) return false;
    if (whole(allow, name, false)) return true;
    if (name === "Bash") return this.#allowsLine(input.command, cwd);
    if (!FILE_TOOLS.includes(name)) return false;
    const path = real(input.file_path);
    if (patterns(allow, ALLOWED_BY[name]).some((p) => coverage(p, cwd, false)(path))) return true;
    if (edits && this.mode !== "acceptEdits") return false;
    return [cwd, ...this.directories].some((folder) => within(real(absolute(folder, cwd)), path));
  }

  #allowsLine(line, cwd) {
    const allowed = patterns(this.rules.allow, ["Bash"]);
    if (allowed.includes(line.trim())) return true;
    const commands = shell.plainCommands(line);
    // After a `cd`, a path is no longer the one that would be checked here.
    const moves = commands?.some(shell.changesFolder);
    const mayRead = (word) =>
      !moves && this.#allows("Read", { file_path: resolve(cwd, word) }, cwd);
    const fine = (words) =>
      allowed.some((pattern) => shell.fits(pattern, words)) || shell.onlyReads(words, mayRead);
    return commands?.every(fine) ?? false;
  }
}
