// Requests to the server. A failure becomes an Error whose message can be shown as it is.

async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Error("The explorer does not answer. Start it again with wherewhat explore.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? "That failed unexpectedly. The explorer's terminal says why.");
}

function post(path, fields) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(fields) });
}

export const describeModel = async () => (await request("model")).json();
export const ask = async (path, fields) => (await post(path, fields)).json();
export const drawFile = async (path, fields) => (await post(path, fields)).blob();

/** A data URL, since a blob takes two more trips between the browser's processes to be shown. */
export async function drawUrl(path, fields) {
  const bytes = new Uint8Array(await (await post(path, fields)).arrayBuffer());
  const text = bytes.toBase64?.() ?? btoa(Array.from(bytes, (b) => String.fromCharCode(b)).join(""));
  return `data:image/png;base64,${text}`;
}

export async function project(file) {
  const path = `project?${new URLSearchParams({ name: file.name })}`;
  return (await request(path, { method: "POST", body: file })).json();
}
