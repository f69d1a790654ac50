// Paths as guards see them. The host may be on another machine, and not see these links.

import { readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve, sep } from "node:path";

/** A path as the system would follow it. A `..` stays, since it goes up from where a link leads. */
function from(folder, path) {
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
