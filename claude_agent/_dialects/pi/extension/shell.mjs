// Shell commands as rules see them. This is no full parser, so it errs to the safe side twice:
// an allow rule gets only what is plain, and a deny rule gets whatever may be a command.

import { basename } from "node:path";
import { escaped } from "./paths.mjs";

const WORD = /(?:[\p{L}\p{N}_@%+=:,./*?-]|'[^']*'|"[^"$`\\]*")+/u.source;
const TOKEN = new RegExp(`[ \\t]*(?:2>&1(?![^\\s;|&])|(&&|\\|\\||[;|\\n])|(${WORD})|$)`, "uy");
const unquoted = (word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2");

/** The words of each command in a line, or null if it expands, nests or redirects anything. */
export function plainCommands(line) {
  const commands = [[]];
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < line.length;) {
    const token = TOKEN.exec(line);
    if (!token) return null;
    if (token[1]) commands.push([]);
    if (token[2]) commands.at(-1).push(unquoted(token[2]));
  }
  return commands.filter((words) => words.length);
}

// What follows one of these, at some distance, is a command again.
const LEADS_ON = new RegExp(
  "^(\\w+=.*|\\d*[<>].*|!|if|then|elif|else|while|until|do|time|sudo|doas|env|nohup|nice|timeout|" +
    "stdbuf|setsid|xargs|find|watch|command|builtin|exec|eval|sh|bash|zsh|dash)$",
);

/** The words of everything in a line that may be run as a command. */
export function possibleCommands(line) {
  const bare = line.replace(/\\\n|["'\\]/g, "").replace(/\d*[<>]+&?/g, " $& ");
  return bare.split(/[;|\n(){}`]|(?<![<>])&/).flatMap((part) => {
    const words = part.split(/\s+/).filter(Boolean);
    const leads = words.length && (LEADS_ON.test(words[0]) || LEADS_ON.test(basename(words[0])));
    const starts = leads ? [...words.keys()] : words.length ? [0] : [];
    return starts.flatMap((at) => [words.slice(at), [basename(words[at]), ...words.slice(at + 1)]]);
  });
}

/** Whether a command fits a rule's pattern, such as `git:*`, `git * main` or `make test`. */
export function fits(pattern, words) {
  const stem = pattern.replace(/[: ]\*$/, "");
  const source = unquoted(stem).trim().split(/\s+/).join(" ").split("*").map(escaped).join(".*");
  return new RegExp(`^${source}${stem === pattern ? "" : "( .*)?"}$`, "s").test(words.join(" "));
}

const HARMLESS = new Set(["echo", "pwd", "true", "false", "sleep"]);
const READERS = new Set(["ls", "cat", "head", "tail", "wc"]);

/** Whether a command changes nothing, and reads only what `mayRead` allows. */
export function onlyReads([name, ...rest], mayRead) {
  if (rest.some((word) => /[*?]/.test(word))) return false;
  const harmless = (word) => !/^--|^-\w*L|(^|\/)\.\.(\/|$)/.test(word) && mayRead(word);
  return HARMLESS.has(name) || (READERS.has(name) && rest.every(harmless));
}
