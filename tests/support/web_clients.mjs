// The real clients of the AI SDK and AG-UI, for tests to command. Each line of stdin is a command,
// and is answered by a line that says what the client then holds.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [kind, folder, url] = process.argv.slice(2);
const library = await import(pathToFileURL(createRequire(`${folder}/`).resolve(kind)));
const headers = { "x-user": "ada" };

function aiSdk() {
  class Chat extends library.AbstractChat {}
  let chat;
  let onChange = () => {};
  const open = (messages) => {
    const state = {
      status: "ready",
      messages,
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      popMessage: () => state.messages.pop(),
      replaceMessage(index, message) {
        state.messages[index] = structuredClone(message);
        onChange();
      },
      snapshot: (value) => structuredClone(value),
    };
    chat = new Chat({
      id: "c",
      state,
      transport: new library.DefaultChatTransport({ api: `${url}/ai-sdk`, headers }),
      sendAutomaticallyWhen: (now) =>
        library.lastAssistantMessageIsCompleteWithApprovalResponses(now) ||
        library.lastAssistantMessageIsCompleteWithToolCalls(now),
    });
  };
  const waiting = (state) => chat.lastMessage.parts.findLast((part) => part.state === state);
  // An answer is sent by the client itself, in the background.
  const settled = async () => {
    do await new Promise((resolve) => setTimeout(resolve, 10));
    while (["submitted", "streaming"].includes(chat.status));
  };
  const until = (seen, start) =>
    new Promise((resolve) => {
      onChange = () => JSON.stringify(chat.lastMessage).includes(seen) && resolve();
      start();
    });
  open([]);
  return {
    send: (text, files) => chat.sendMessage({ text, files }),
    sendUntil: (text, seen) => until(seen, () => chat.sendMessage({ text })),
    resumeUntil: (seen) => until(seen, chat.resumeStream),
    hangUp: () => chat.stop(),
    settle: settled,
    approve: (approved, reason) =>
      chat.addToolApprovalResponse({ id: waiting("approval-requested").approval.id, approved, reason }).then(settled),
    fillIn: (output) => chat.addToolOutput({ toolCallId: waiting("input-available").toolCallId, output }).then(settled),
    regenerate: () => chat.regenerate(),
    async reload() {
      const messages = await (await fetch(`${url}/ai-sdk/c`, { headers })).json();
      open(messages.length ? await library.validateUIMessages({ messages }) : []);
    },
    resume: () => chat.resumeStream(),
    held: () => ({ messages: chat.messages, error: chat.error?.message }),
  };
}

function agUi() {
  const agent = new library.HttpAgent({ url: `${url}/ag-ui`, headers, threadId: "c" });
  let last;
  const run = (resume) => agent.runAgent({ resume }, { onEvent: ({ event }) => void (last = event) });
  const pending = (entry) => agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, ...entry }));
  return {
    send(content) {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      return run(pending({ status: "cancelled" }));
    },
    resolve: (payload) => run(pending({ status: "resolved", payload })),
    cancel: () => run(pending({ status: "cancelled" })),
    held: () => ({ messages: agent.messages, last }),
  };
}

const client = kind === "ai" ? aiSdk() : agUi();
for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...args] = JSON.parse(line);
  await client[command](...args);
  console.log(JSON.stringify(client.held()));
}
