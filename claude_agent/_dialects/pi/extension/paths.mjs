// Paths as guards see them. A link must not lead out of a folder, or around a rule.

import { readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

export const absolute = (path, cwd) =>
  resolve(
    cwd,
    path.replace(/^~(?=\/|$)/, () => homedir()),
  );

/** Where a path leads, even if nothing is there yet. Throws for a loop of links. */
export function real(path) {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (error.code === "ELOOP" || dirname(path) === path) throw error;
  }
  const folder = real(dirname(path));
  const here = join(folder, basename(path));
  let target;
  try {
    target = readlinkSync(here);
  } catch {
    return here;
  }
  // Not `resolve`, which would cancel a `..` against a link before following that link.
  return real(isAbsolute(target) ? target : folder + sep + target);
}

/** The steps from a folder down to a path, or null if the path is not within it. */
export function within(folder, path) {
  const way = relative(folder, path);
  const steps = way.split(sep);
  return steps[0] === ".." || isAbsolute(way) ? null : steps;
}

export const escaped = (words) => words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

const WILD = { "**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" };

/** Whether a rule's pattern covers a path. Where it can be read two ways, `broad` takes both. */
export function covers(pattern, path, cwd, broad) {
  let roots = [cwd];
  let rest = pattern.replace(/^\.?\//, "");
  if (pattern.startsWith("//")) [roots, rest] = [["/"], pattern.slice(2)];
  else if (pattern.startsWith("~/")) [roots, rest] = [[homedir()], pattern.slice(2)];
  else if (pattern.startsWith("/")) roots = broad ? [cwd, "/"] : roots;
  else if (broad) [roots, rest] = [rest === pattern ? [cwd, "/"] : roots, `**/${rest}`];
  else if (!pattern.includes("/")) rest = `**/${rest}`;
  const source = rest.replace(/\/$/, "").replace(/\*\*\/|\*\*|[^]/g, (s) => WILD[s] ?? escaped(s));
  const expression = new RegExp(`^${source}(/.*)?$`, broad ? "si" : "s");
  return [...roots, ...roots.map(real)].some((root) => {
    const steps = within(root, path);
    return steps !== null && (rest === "" || expression.test(steps.join("/")));
  });
}
