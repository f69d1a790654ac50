// Shell commands as rules see them. This is no full parser, so it errs to the safe side twice:
// an allow rule gets only what is plain, and a deny rule gets whatever may be a command or a file.

import { basename } from "node:path";
import { escaped } from "./paths.mjs";

const oneOf = (names) => new RegExp(`^(${names.trim().split(/\s+/).join("|")})$`, "s");
const unquoted = (word) =>
  word.replace(/\\([^])|\$?'([^']*)'|\$?"((?:\\[^]|[^"\\])*)"/g, "$1$2$3");
const stemOf = (pattern) => pattern.replace(/[: ]\*$/, "");
const wild = (words) => words.join(" ").split("*").map(escaped).join(".*");

/** A rule's pattern, such as `git:*`, `git * main` or `make test`, as a regular expression. */
function expression(pattern, before = "") {
  const stem = stemOf(pattern);
  const source = wild(unquoted(stem).trim().split(/\s+/));
  return new RegExp(`^${before}${source}${stem === pattern ? "" : "( .*)?"}$`, "s");
}

export const changesFolder = ([name]) => ["cd", "pushd", "popd"].includes(name);

// For allow rules.

const PLAIN_WORD = /(?:[\p{L}\p{N}_@%+=:,./*?-]|'[^']*'|"[^"$`\\]*")+/u.source;
const SILENCER = /(?:2>&1|[12]?> ?\/dev\/null)(?![^\s;|&])/.source;
const PLAIN = new RegExp(`[ \\t]*(?:${SILENCER}|(&&|\\|\\||[;|\\n])|(${PLAIN_WORD})|$)`, "uy");

/** The words of each command in a line, or null if it expands, nests or redirects anything. */
export function plainCommands(line) {
  const commands = [[]];
  for (PLAIN.lastIndex = 0; PLAIN.lastIndex < line.length;) {
    const token = PLAIN.exec(line);
    if (!token) return null;
    if (token[1]) commands.push([]);
    if (token[2]) commands.at(-1).push(unquoted(token[2]));
  }
  return commands.filter((words) => words.length);
}

export const fits = (pattern, words) => expression(pattern).test(words.join(" "));

const HARMLESS = oneOf("echo pwd true false sleep");
const READS = oneOf("ls cat head tail wc");

/** Whether a command changes nothing, and reads only what `mayRead` allows. */
export function onlyReads([name, ...rest], mayRead) {
  if (rest.some((word) => /[*?]/.test(word))) return false;
  const harmless = (word) => !/^--|^-\w*L|(^|\/)\.\.(\/|$)/.test(word) && mayRead(word);
  return HARMLESS.test(name) || (READS.test(name) && [".", ...rest].every(harmless));
}

// For deny rules.

const ANY =
  /(&?\d*[<>]+[&|]?)|([;|&\n(){}`])|((?:\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"|[^\s;|&(){}`<>])+)/g;
// What follows one of these, at some distance, is a command again.
const LEADS_ON = oneOf(String.raw`
  \w+(\[.*\])?\+?=.* ! if then elif else while until do coproc time trap command builtin exec eval
  sh bash zsh dash ksh busybox sudo doas su runuser chroot unshare nsenter env nohup setsid timeout
  nice ionice chrt taskset stdbuf flock strace ltrace script watch xargs parallel find
`);
const WRITES = oneOf("tee rm rmdir unlink shred mv touch truncate mkdir chmod chown dd patch");
const WRITES_LAST = oneOf("cp ln install rsync");
const WRITES_IN_PLACE = oneOf("sed perl");
const WALKS = oneOf("[ef]?grep rg find ls tree du diff tar zip rsync cp mv rm chmod chown");

const bare = (line) => line.replace(/\$?["']|\\/g, "");

/** Everything in a line that may be a command: as the shell reads it, and within its quotes. */
export function possibleCommands(line) {
  const joined = line.replace(/\\\n/g, "").replace(/\$(HOME\b|\{HOME\})/g, "~");
  return [joined, bare(joined)].flatMap((text) => {
    const commands = [{ words: [], inputs: [], outputs: [] }];
    let place = "words";
    for (const [, redirection, separator, word] of text.matchAll(ANY)) {
      if (separator) commands.push({ words: [], inputs: [], outputs: [] });
      if (word) commands.at(-1)[place].push(unquoted(word));
      place = redirection ? (redirection.includes(">") ? "outputs" : "inputs") : "words";
    }
    return commands;
  });
}

const leadsOn = ([first = ""]) => LEADS_ON.test(first) || LEADS_ON.test(basename(first));

/** Whether a line, whose possible commands are given, may run what a pattern describes. */
export function mayRun(pattern, line, commands) {
  const spaced = (text) => bare(text).match(/[;|&<>()`]+|[^\s;|&<>()`]+/g) ?? [];
  if (/[;|&<>()`]/.test(pattern)) {
    const across = new RegExp(`[ /]${wild(spaced(stemOf(pattern)))} `, "s");
    if (across.test(` ${spaced(line).join(" ")} `)) return true;
  }
  const [first, anywhere] = [expression(pattern, "(\\S*/)?"), expression(pattern, "(.*[ /])?")];
  return commands.some(({ words }) => {
    const text = words.join(" ");
    const test = leadsOn(words) ? anywhere : first;
    return test.test(text) || test.test(text.split(" #")[0]);
  });
}

/** The paths that a possible command may read, and those that it may change. */
export function filesOf({ words, inputs, outputs }) {
  const [name, ...rest] = words;
  const programs = (leadsOn(words) ? words : words.slice(0, 1)).map((word) => basename(word));
  const runs = (kind) => programs.some((program) => kind.test(program));
  const walks = runs(WALKS);
  // A value may follow `=`, and `folder/*` stands for what a folder holds.
  const paths = (some) =>
    some
      .flatMap((word) => [word, word.slice(word.indexOf("=") + 1)])
      .flatMap((path) => (walks ? [path, `${path}/*`] : path));
  const inPlace = runs(WRITES_IN_PLACE) && rest.some((word) => /^(-\w*i|--in-place)/.test(word));
  const changed = runs(WRITES) || inPlace ? rest : runs(WRITES_LAST) ? rest.slice(-1) : [];
  return {
    Read: [...inputs, ...paths(rest), ...(name?.includes("/") ? [name] : [])],
    Write: [...outputs, ...paths(changed)],
  };
}
