// The page's link to mcpeak: actions go out, and `state` follows what comes back.

export const state = { items: [], calls: [], questions: [], servers: { labels: [] }, run: {} };
const changes = new EventTarget();

export async function ask(action, values = {}) {
  let response;
  try {
    response = await fetch(`api/${action}`, { method: "POST", body: JSON.stringify(values) });
  } catch {
    throw { message: "The dashboard has stopped." };
  }
  if (response.ok) return response.json();
  if (response.status === 400) throw await response.json();
  throw { message: "mcpeak could not do that.", hint: await response.text() };
}

/** Calls `listener` on each change of `topic`, until `signal` aborts. */
export function watch(topic, listener, signal) {
  changes.addEventListener(topic, () => listener(state[topic]), { signal });
}

/** Resolves once the first state has come. */
export function follow() {
  const source = new EventSource("events");
  const offline = document.getElementById("offline");
  source.onerror = () => (offline.hidden = false);
  return new Promise((resolve) => {
    source.onmessage = (event) => {
      offline.hidden = true;
      const update = JSON.parse(event.data);
      if (update.session === state.session) delete update.session;
      Object.assign(state, update);
      for (const topic of Object.keys(update)) changes.dispatchEvent(new Event(topic));
      resolve();
    };
  });
}

export function go(...steps) {
  location.hash = `#/${steps.join("/")}`;
}
