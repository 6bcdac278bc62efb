// A link that restores the page, and the same request for curl. Neither holds the API key.

import { byId, toast } from "./dom.js";
import { state } from "./state.js";

const LARGEST_STATE_BYTES = 16 << 20;

/** The state goes after the `#`, which a browser sends to no server. */
export async function encodeState(page) {
  const packed = new Blob([JSON.stringify(page)]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export async function decodeState(text) {
  const bytes = Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (it) => it.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(unpacked.pipeThrough(atMost(LARGEST_STATE_BYTES))).json();
}

function atMost(bytesLeft) {
  return new TransformStream({
    transform(chunk, stream) {
      bytesLeft -= chunk.length;
      if (bytesLeft < 0) throw new RangeError("too large");
      stream.enqueue(chunk);
    },
  });
}

/** The shell expands nothing in a quoted here-document, and no line of JSON can end it. */
export function curlCommand(route, body) {
  const address = new URL(route, location.href).href.replaceAll("'", "%27");
  return [
    `curl --fail-with-body '${address}' \\`,
    ...(state.key ? ['  -H "Authorization: Bearer $TILEWRIGHT_API_KEY" \\'] : []),
    "  -H 'Content-Type: application/json' --data-binary @- <<'JSON'",
    JSON.stringify(body, null, 2),
    "JSON\n",
  ].join("\n");
}

export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`Copied ${what}.`);
  } catch {
    // Browsers give the clipboard only to pages from localhost or HTTPS.
    const box = byId("copy-dialog").querySelector("textarea");
    box.value = text;
    byId("copy-dialog").showModal();
    box.select();
  }
}
