// The extension that the SDK gives to pi. It decides nothing in the host's absence: a question
// that gets no clear answer throws, and pi blocks the call whose handler has thrown.

import * as library from "@earendil-works/pi-coding-agent";
import { extend } from "./session.mjs";

export default (pi) => extend(pi, library);
