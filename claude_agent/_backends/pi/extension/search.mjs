// Glob and Grep, on ripgrep. pi's own search tools would download their programs unasked, and
// cannot leave out the files that a rule guards. So files are listed first, and read only once the
// host has passed them.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { delimiter, dirname, join, relative, resolve } from "node:path";
import { homedir } from "node:os";
import { ask, text } from "./host.mjs";
import { real } from "./paths.mjs";

const MOST_FILES = 500;
const MOST_LINES = 250;
const MOST_CHARACTERS = 5_000_000;

const string = (description) => ({ type: "string", description });
const count = (description) => ({ type: "integer", minimum: 0, description });
const path = string("The folder or file to search. By default, the working directory");

/** Returns what ripgrep prints. pi keeps a copy in its own folder, if it has ever needed one. */
export async function ripgrep(library, args, { cwd, signal } = {}) {
  const PATH = process.env.PATH + delimiter + join(library.getAgentDir(), "bin");
  const how = { cwd, signal, env: { ...process.env, PATH }, stdio: ["ignore", "pipe", "pipe"] };
  const child = spawn("rg", ["--no-config", "--no-messages", ...args], how);
  let [output, errors] = ["", ""];
  child.stderr.setEncoding("utf8").on("data", (part) => (errors += part));
  child.stdout.setEncoding("utf8").on("data", (part) => {
    if ((output += part).length > MOST_CHARACTERS) child.kill();
  });
  const [code] = await once(child, "close");
  if (code === 2 && errors && !output) throw new Error(errors.trim());
  return output;
}

/** The files under `path` that ripgrep lists with these arguments, and that no rule guards. */
async function files(library, tool_name, path, args, ctx) {
  const isFolder = statSync(path).isDirectory();
  const cwd = isFolder ? path : dirname(path);
  const listing = [...args, "--hidden", "--glob=!.git", "--null", "--", isFolder ? "." : path];
  const output = await ripgrep(library, listing, { cwd, signal: ctx.signal });
  const all = output.split("\0").slice(0, -1).sort();
  const found = all.slice(0, MOST_FILES).map((name) => resolve(cwd, name));
  const places = found.map((file) => [file, real(file)]);
  const about = { tool_name, places, cwd: ctx.cwd, home: homedir() };
  const guarded = await ask(ctx, "guarded", about);
  const names = found.filter((_, at) => !guarded[at]).map((file) => shown(file, ctx.cwd));
  return { names, isCut: all.length > MOST_FILES };
}

const shown = (file, cwd) => (relative(cwd, file).startsWith("..") ? file : relative(cwd, file));

function result(lines, limit, isCut) {
  const kept = lines.slice(0, limit);
  if (isCut || lines.length > limit) kept.push("[There is more. Narrow the search.]");
  return { content: [text(kept.join("\n") || "Nothing was found.")], details: {} };
}

export const SEARCHES = {
  Glob: {
    description: "List the files whose paths match a glob.",
    required: { pattern: string("From `path`, as in src/**/*.py. With no slash, at any depth") },
    optional: { path },
    async run(library, { pattern, path }, ctx) {
      const within = pattern.startsWith(`${path}/`) ? pattern.slice(path.length) : pattern;
      const args = ["--files", `--glob=${within.replace(/^\.\//, "/")}`];
      const { names, isCut } = await files(library, "Glob", path, args, ctx);
      return result(names, MOST_FILES, isCut);
    },
  },
  Grep: {
    description: "Search the text of files, with ripgrep. It skips what git ignores.",
    required: { pattern: string("A regular expression") },
    optional: {
      path,
      glob: string("Search only the files that match, as in *.py"),
      output_mode: {
        type: "string",
        enum: ["files_with_matches", "content", "count"],
        description: "By default, files_with_matches",
      },
      "-i": { type: "boolean", description: "Ignore case" },
      "-n": { type: "boolean", description: "Number the lines of content. By default, true" },
      "-C": count("Lines of content to show around each match"),
      head_limit: count(`The most lines to give. By default, ${MOST_LINES}`),
    },
    async run(library, input, ctx) {
      const { pattern, path, glob, output_mode = "files_with_matches" } = input;
      const limit = input.head_limit || MOST_LINES;
      const search = [`--regexp=${pattern}`, ...(input["-i"] ? ["--ignore-case"] : [])];
      const args = [...search, "--files-with-matches", ...(glob ? [`--glob=${glob}`] : [])];
      const { names, isCut } = await files(library, "Grep", path, args, ctx);
      if (output_mode === "files_with_matches" || !names.length) return result(names, limit, isCut);
      const numbers = input["-n"] === false ? "--no-line-number" : "--line-number";
      const content = [numbers, `--context=${input["-C"] ?? 0}`, "--max-columns=500"];
      const form = [
        "--with-filename",
        "--threads=1",
        ...(output_mode === "count" ? ["--count"] : content),
      ];
      const output = await ripgrep(library, [...search, ...form, "--", ...names], ctx);
      return result(output.split("\n").slice(0, -1), limit, isCut);
    },
  },
};
