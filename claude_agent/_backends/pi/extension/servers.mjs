// The tools of MCP servers. Those in the host are reached through it, and external ones with pi's
// MCP client. Either way they become tools of this extension, so that each call passes the guards.

import modules from "node:module";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { ask, config, text, warn } from "./host.mjs";
import { executionMode, portable, toContent } from "./tools.mjs";

const CLIENT = { name: "pi", version: "1" };
const CAPABILITIES = { roots: {}, elicitation: {} };
const CONNECT_LIMIT_MS = 30_000;
// pi cuts the output of its own tools, but would send all of ours, and overflow the context.
const LONGEST = 100_000;

/** Every server's tools, with the state and the instructions of each external one. */
export async function connect(library, ctx) {
  const external = Object.entries(config.externalServers);
  const connecting = external.map(([name, given]) => externalServer(library, name, given, ctx));
  const tools = [];
  for (const server of config.servers) tools.push(...(await hostedTools(server, ctx)));
  const servers = await Promise.all(connecting);
  return {
    tools: [...tools, ...servers.flatMap((server) => server.tools)],
    statuses: servers.map(({ name, status }) => ({ name, status })),
    instructions: servers
      .filter(({ instructions }) => instructions)
      .map((one) => `# Instructions of the MCP server ${one.name}\n\n${one.instructions}`),
  };
}

let lastId = 0;

async function rpc(ctx, server_name, method, params, tool_use_id) {
  const id = method.startsWith("notifications/") ? undefined : ++lastId;
  const message = { jsonrpc: "2.0", id, method, params };
  const reply = await ask(ctx, "mcp_message", { server_name, message, tool_use_id });
  if (reply.error) throw new Error(reply.error.message);
  return reply.result;
}

async function hostedTools(server, ctx) {
  const greeting = {
    protocolVersion: "2025-06-18",
    capabilities: CAPABILITIES,
    clientInfo: CLIENT,
  };
  await rpc(ctx, server, "initialize", greeting);
  await rpc(ctx, server, "notifications/initialized");
  const call = (name, input, id, ctx) =>
    rpc(ctx, server, "tools/call", { name, arguments: input }, id);
  const tools = [];
  let cursor;
  do {
    const page = await rpc(ctx, server, "tools/list", { cursor });
    tools.push(...page.tools.map((tool) => toolOf(server, tool, call)));
    cursor = page.nextCursor;
  } while (cursor);
  return tools;
}

async function externalServer(library, name, given, ctx) {
  const option = `mcp_servers.${name}`;
  let client;
  try {
    // pi does not offer this package to extensions, but it is installed beside pi.
    const from = join(library.getPackageDir(), "package.json");
    const manifest = pathToFileURL(modules.findPackageJSON("@earendil-works/pi-mcp", from));
    const mcp = await import(new URL("dist/index.js", manifest).href);
    const { type, timeout = Infinity, ...place } = withVariables(given);
    const roots = config.roots.map((root) => ({
      uri: pathToFileURL(root).href,
      name: basename(root),
    }));
    const limits = { connectTimeoutMs: CONNECT_LIMIT_MS, requestTimeoutMs: CONNECT_LIMIT_MS };
    client = new mcp.McpClient({ ...CLIENT, ...limits, capabilities: CAPABILITIES, roots });
    let latest = ctx; // A context is good only for the session that it came from.
    client.setRequestHandler("elicitation/create", (params) =>
      ask(latest, "elicit", { server: name, params }),
    );
    const Transport = type === "stdio" ? mcp.StdioTransport : mcp.StreamableHttpTransport;
    await client.connect(new Transport(place));

    function call(tool, input, _id, ctx) {
      latest = ctx;
      if (client.connectionState !== "connected")
        warn(ctx, option, "a call could not reach the server, which has closed its connection");
      return client.callTool(tool, input, { signal: ctx.signal, timeoutMs: timeout });
    }
    const listed = client.serverCapabilities?.tools ? await client.listTools() : [];
    const tools = listed.map((tool) =>
      toolOf(name, { ...tool, inputSchema: mcp.normalizeMcpInputSchema(tool.inputSchema) }, call),
    );
    return { name, status: "connected", tools, instructions: client.instructions };
  } catch (error) {
    client?.close().catch(() => {});
    const why = `the server did not connect (${error.message}), so the model has none of its tools`;
    warn(ctx, option, why);
    return { name, status: "failed", tools: [] };
  }
}

/** Fills in `${NAME}` and `${NAME:-default}`, as the files that such servers are kept in expect. */
function withVariables(given) {
  const filled = (whole, name, fallback) => process.env[name] ?? fallback ?? whole;
  return JSON.parse(JSON.stringify(given), (_key, value) =>
    typeof value === "string" ? value.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, filled) : value,
  );
}

function toolOf(server, { name, description, inputSchema, annotations, _meta }, call) {
  const longest = _meta?.["anthropic/maxResultSizeChars"] ?? LONGEST;
  return {
    // In the characters that the model APIs take, as Claude Code spells it.
    name: `mcp__${server}__${name}`.replace(/[^\w-]/g, "_"),
    label: name,
    server,
    description: description ?? "",
    parameters: portable(inputSchema),
    executionMode: executionMode(annotations?.readOnlyHint),
    async execute(id, input, _signal, _onUpdate, ctx) {
      const result = await call(name, input, id, ctx);
      const content = result.content?.length ? result.content : [result.structuredContent ?? ""];
      const parts = toContent(content).map((part) => shortened(part, longest));
      return { content: parts, isError: result.isError === true };
    },
  };
}

function shortened(part, longest) {
  if (!(part.text?.length > longest)) return part;
  return text(`${part.text.slice(0, longest)}\n[Cut here: ${part.text.length} characters in all.]`);
}
