// Asking the server.

const GONE = 410;

// An error with `outdated` set means that a run has changed what the address named.
export async function request(address, options) {
  const reply = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The viewer has stopped; run 'gigactf view' again.");
  });
  if (!reply.ok) throw Object.assign(new Error(await reply.text()), { outdated: reply.status === GONE });
  return reply;
}

export const requestJson = async (address) => (await request(address)).json();
