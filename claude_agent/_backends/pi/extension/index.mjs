// The extension that the SDK gives to pi. It decides nothing in the host's absence: a question
// that gets no clear answer throws, and pi blocks the call whose handler has thrown.

import { existsSync, realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { extend } from "./session.mjs";

// Node cannot find pi's library by name from this folder. pi then compiles the extension with Babel
// and supplies the library itself, which costs 0.3 s. So where pi runs from its npm package, the
// library is imported by its path. A compiled pi has no such file, and takes the slow way.
const program = existsSync(process.argv[1]) ? realpathSync(process.argv[1]) : process.execPath;
const beside = new URL("index.js", pathToFileURL(program));
const isPackage = beside.href.includes("/pi-coding-agent/dist/") && existsSync(beside);
const library = await (isPackage ? import(beside.href) : import("@earendil-works/pi-coding-agent"));

export default (pi) => extend(pi, library);
