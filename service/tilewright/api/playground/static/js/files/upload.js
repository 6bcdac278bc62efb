// Stores a file on the server. Unlike `fetch`, XMLHttpRequest tells how much has been sent.

import { Problem, authorization, refusal } from "../api.js";
import { state } from "../state.js";

/** Gives the blob's name, as a request takes it. `onProgress` gets the bytes so far. */
export function upload(file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", "v1/blobs");
    request.responseType = "json";
    const headers = { ...authorization(state.key), "Content-Type": "application/octet-stream" };
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.addEventListener("progress", ({ loaded }) => onProgress(loaded));
    request.addEventListener("loadend", () => {
      if (request.response?.blob) resolve(request.response.blob);
      else if (request.status) reject(refusal(request, request.response));
      else reject(new Problem({ detail: `\`${file.name}\` did not reach the server\ndrop it again` }));
    });
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
    if (signal.aborted) request.abort();
  });
}
