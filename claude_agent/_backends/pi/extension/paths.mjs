// Paths as guards see them. A link must not lead out of a folder, or around a rule.

import { readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

/** A path as the system would follow it. A `..` stays, since it goes up from where a link leads. */
export function from(folder, path) {
  const whole = path.replace(/^~(?=\/|$)/, () => homedir());
  return isAbsolute(whole) ? whole : folder + sep + whole;
}

export const absolute = (path, cwd) => resolve(from(cwd, path));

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

function below(root, steps, flags) {
  const source = steps.join("/").replace(/\*\*\/|\*\*|[^]/g, (s) => WILD[s] ?? escaped(s));
  const expression = new RegExp(`^${source}(/.*)?$`, flags);
  return (path) => {
    const way = within(root, path)?.join("/");
    return way !== undefined && (!steps.length || (way !== "" && expression.test(way)));
  };
}

/** The test of whether a rule's pattern covers a path. `broad` takes every way to read it. */
export function coverage(pattern, cwd, broad) {
  const [, anchor = "", rest] = /^(\/\/|\/|\.\/|~\/|~$)?(.*)$/s.exec(pattern.trim());
  const steps = rest.split("/").filter((step) => step && step !== ".");
  const roots = anchor === "//" ? ["/"] : anchor.startsWith("~") ? [homedir()] : [cwd];
  const floats = broad ? ["", "./"].includes(anchor) : !pattern.includes("/");
  const tests = [];
  const add = (root, way) => tests.push(below(root, way, broad ? "si" : "s"));
  for (const root of new Set([...roots, ...roots.map(real)]))
    add(root, floats && steps.length ? ["**", ...steps] : steps);
  if (broad && steps.length) {
    if (anchor === "") add("/", ["**", ...steps]);
    // The pattern may itself name a link, and then it means what that leads to.
    const fixed = [...steps, "*"].findIndex((step) => /[*?]/.test(step));
    for (const root of anchor === "/" ? [cwd, "/"] : roots)
      add(real(join(root, ...steps.slice(0, fixed))), steps.slice(fixed));
    if (anchor === "/") add("/", steps);
  }
  return (path) => tests.some((test) => test(path));
}
