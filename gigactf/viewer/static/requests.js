// Asking the server.

const GONE = 410;

// An error with `outdated` set means that a run has changed what the address named.
export async function request(address, options) {
  const reply = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The viewer has stopped; run its command again.");
  });
  const { ok, status } = reply;
  if (!ok) throw Object.assign(new Error(await reply.text()), { status, outdated: status === GONE });
  return reply;
}

export const requestJson = async (address) => (await request(address)).json();

// A browser opens six connections to a server. Requests that may wait for training take two, and leave the rest free.
const lanes = [Promise.resolve(), Promise.resolve()];

export function requestInTurn(address, options) {
  const reply = lanes.shift().then(() => request(address, options));
  lanes.push(reply.catch(() => {}));
  return reply;
}
