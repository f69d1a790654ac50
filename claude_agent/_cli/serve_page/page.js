// The page of `claude-agent serve`. The server makes all the HTML of a chat, and escapes it. This
// script fetches that again whenever the chat's event stream says that something has happened.

const $ = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const STATUSES = { queued: "Starting", running: "Working", waiting: "Waiting for you" };
const UNREACHABLE = "The server cannot be reached. Is claude-agent serve still running?";
const PAGE = 100;

let chatId;
let status = "new";
let watching = new AbortController();
let listed = PAGE;
let isSending = false;
const drafts = new Map();
const markupOf = new WeakMap();

async function call(method, path, body, signal) {
  const headers = { authorization: `Bearer ${localStorage.token}`, "content-type": "application/json" };
  const response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) })
    .catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (response.status === 401) throw new Error("Open the link that claude-agent serve printed.");
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response;
}

function notify(text) {
  $("notice").textContent = text;
  $("notice").hidden = !text;
}

/** Do what the user has asked for, and say so if it fails. */
async function attempt(action) {
  notify("");
  try {
    await action();
  } catch (error) {
    notify(error.message);
  }
}

// Following one chat.

function watch() {
  watching.abort();
  watching = new AbortController();
  // A browser allows six connections to a server, so a tab in the background must hold none.
  if (!document.hidden) keepUpToDate(chatId, watching.signal);
}

async function keepUpToDate(id, signal) {
  let failure;
  const refresh = async () => {
    const view = await (await call("GET", `view/${id}`, undefined, signal)).json();
    if (failure === $("notice").textContent) notify("");
    if (!signal.aborted) show(view);
    return view;
  };
  while (!signal.aborted) {
    try {
      const view = await refresh();
      listChats();
      if (view.status === "new") return;
      const events = await call("GET", `api/chats/${id}/events?after=${view.after}`, undefined, signal);
      const reader = events.body.getReader();
      while (!(await reader.read()).done) {
        await refresh();
        await sleep(40);
      }
    } catch (error) {
      if (signal.aborted) return;
      notify((failure = error instanceof TypeError ? UNREACHABLE : error.message));
    }
    await sleep(1000);
  }
}

function show(view) {
  const scroller = $("scroller");
  const wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  if (view.status !== status) listChats();
  status = view.status;
  document.title = `${view.title} · claude-agent`;
  $("title").textContent = view.title;
  $("cost").textContent = view.cost ?? "";
  $("delete").hidden = status === "new";
  const label = STATUSES[status] ?? "";
  if ($("status").textContent !== label) $("status").textContent = label;
  $("status").dataset.status = status;
  if (!label && document.activeElement === $("stop")) $("prompt").focus();
  $("stop").hidden = !label;
  patch($("pieces"), view.pieces, (markup) => {
    const template = document.createElement("template");
    template.innerHTML = markup;
    return template.content.firstElementChild;
  });
  if (wasAtEnd) scroller.scrollTop = scroller.scrollHeight;
}

/** Make the parent's children match a list of [key, markup], and touch only those that differ. */
function patch(parent, pieces, build) {
  const keys = new Set(pieces.map(([key]) => key));
  const old = new Map();
  for (const node of [...parent.children]) {
    if (keys.has(node.dataset.key)) old.set(node.dataset.key, node);
    else node.remove();
  }
  const focusable = "a, summary";
  let next = parent.firstElementChild;
  for (const [key, markup] of pieces) {
    let node = old.get(key);
    if (!node || markupOf.get(node) !== markup) {
      const stale = node;
      const hadFocus = stale?.contains(document.activeElement);
      node = build(markup);
      node.dataset.key = key;
      markupOf.set(node, markup);
      if (stale?.open) node.open = true;
      if (stale === next) next = node;
      stale?.replaceWith(node);
      if (hadFocus) node.querySelector(focusable)?.focus();
    }
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

// The list of chats.

async function listChats() {
  const chats = await call("GET", `api/chats?limit=${listed}`).then((r) => r.json(), () => null);
  if (!chats) return;
  $("more").hidden = chats.length < listed || listed >= 1000;
  const rows = chats.map((c) => [c.chat_id, JSON.stringify([c.chat_id, c.title, c.status, c.chat_id === chatId])]);
  patch($("chats"), rows, (row) => {
    const [id, title, state, isCurrent] = JSON.parse(row);
    const item = document.createElement("li");
    const link = item.appendChild(document.createElement("a"));
    Object.assign(link, { href: `#chat=${id}`, textContent: title || "Untitled", dir: "auto", title: STATUSES[state] ?? "" });
    link.dataset.status = state;
    if (isCurrent) link.setAttribute("aria-current", "page");
    return item;
  });
}

function showMenu(isOpen) {
  document.body.classList.toggle("menu", isOpen);
  $("menu").setAttribute("aria-expanded", isOpen);
}

function openChat() {
  const named = new URLSearchParams(location.hash.slice(1));
  if (named.has("token")) localStorage.token = named.get("token");
  drafts.set(chatId, $("prompt").value);
  chatId = /^[\w-][\w.:-]*$/.test(named.get("chat") ?? "") ? named.get("chat") : crypto.randomUUID();
  history.replaceState(null, "", `#chat=${chatId}`);
  $("pieces").replaceChildren();
  setPrompt(drafts.get(chatId) ?? "");
  $("prompt").focus();
  notify("");
  showMenu(false);
  watch();
}

// What the user does.

function setPrompt(text) {
  $("prompt").value = text;
  fitPrompt();
}

function fitPrompt() {
  $("prompt").style.height = "auto";
  $("prompt").style.height = `${$("prompt").scrollHeight}px`;
}

async function send() {
  const prompt = $("prompt").value;
  if (!prompt.trim() || isSending) return;
  isSending = true;
  // The text stays in the box until it has been accepted, so that a refusal loses nothing.
  await call("POST", `api/chats/${chatId}/send`, { prompt }).finally(() => (isSending = false));
  if ($("prompt").value.startsWith(prompt)) setPrompt($("prompt").value.slice(prompt.length));
  $("scroller").scrollTop = $("scroller").scrollHeight;
  watch();
}

async function stop() {
  await call("POST", `api/chats/${chatId}/interrupt`);
}

function answersIn(form) {
  return Object.fromEntries([...form.querySelectorAll("fieldset")].map((field) => {
    const question = JSON.parse(field.dataset.question);
    const chosen = [...field.querySelectorAll(":checked")].map((box) => JSON.parse(box.dataset.answer));
    const other = field.elements.other.value.trim();
    if (other) chosen.push(other);
    if (!chosen.length) throw new Error(`Answer this first: ${question}`);
    return [question, chosen];
  }));
}

async function answer(form, choice) {
  const reply = choice === "answers"
    ? { answers: answersIn(form) }
    : { approved: choice === "yes", reason: form.elements.reason?.value ?? "" };
  $("prompt").focus();
  form.inert = true;
  await call("POST", `api/chats/${chatId}/answer`, { request_id: form.dataset.request, ...reply })
    .catch((error) => {
      form.inert = false;
      throw error;
    });
}

async function deleteChat() {
  if (!confirm("Delete this chat for good?")) return;
  await call("DELETE", `api/chats/${chatId}`);
  location.hash = "";
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(event.target === $("composer") ? send : () => answer(event.target, event.submitter.value));
});
document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Enter" && event.target === $("prompt") && !event.shiftKey) {
    event.preventDefault();
    attempt(send);
  } else if (event.key === "Escape" && document.body.classList.contains("menu")) {
    showMenu(false);
    $("menu").focus();
  } else if (event.key === "Escape" && !$("stop").hidden) {
    attempt(stop);
  }
});
// A question with one answer has either a chosen option or typed text.
$("pieces").addEventListener("input", ({ target }) => {
  const field = target.closest("fieldset");
  if (target.type === "radio") field.elements.other.value = "";
  else if (target.name === "other") field.querySelectorAll("[type=radio]").forEach((box) => (box.checked = false));
});
// The second half of a double click must not allow the next call, whose form may be there by then.
$("pieces").addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("button")) event.preventDefault();
});
$("prompt").addEventListener("input", fitPrompt);
$("stop").addEventListener("click", () => attempt(stop));
$("delete").addEventListener("click", () => attempt(deleteChat));
$("new").addEventListener("click", () => (location.hash = ""));
$("more").addEventListener("click", () => listChats((listed += PAGE)));
$("menu").addEventListener("click", () => {
  showMenu(true);
  $("new").focus();
});
document.addEventListener("click", ({ target }) => target.closest("#menu, #more") || showMenu(false));
document.addEventListener("visibilitychange", watch);
addEventListener("hashchange", openChat);
// Only the open chat is followed, so the others are looked at now and then.
setInterval(() => document.hidden || listChats(), 3000);
openChat();
