/** Calls the API. A failure throws an Error that can be shown as it is, with the HTTP `status`. */
export async function call(method, url, body) {
  const headers = { "X-Requested-With": "fetch" };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response, text;
  try {
    response = await fetch(url, { method, headers, body });
    text = await response.text();
  } catch {
    throw new Error("the connection failed: try again");
  }
  const result = text && response.headers.get("Content-Type") === "application/json" ? JSON.parse(text) : {};
  if (response.ok) return result;
  const message = result.error ?? `the service answered ${response.status}: try again later`;
  throw Object.assign(new Error(message), { status: response.status });
}
