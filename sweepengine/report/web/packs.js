// Decodes the data in the page. The format is described in page/packing.py.

const decoder = new TextDecoder();
const NEWLINE = 10;

export async function inflate(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate-raw"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function decodeList(bytes, { start, width, bounds, exponents, exceptions, is_delta }, listIndex) {
  const planeLength = bounds.at(-1);
  const values = [];
  let count = 0;
  for (let i = bounds[listIndex]; i < bounds[listIndex + 1]; i++) {
    let code = 0;
    for (let plane = width - 1; plane >= 0; plane--) {
      code = code * 256 + bytes[start + plane * planeLength + i];
    }
    if (code) count = (is_delta ? count : 0) + (code % 2 ? (code - 1) / 2 : -code / 2);
    values.push(code ? Number(`${count}e${exponents[listIndex]}`) : (exceptions[i] ?? null));
  }
  return values;
}

/** Returns a function that decodes the pack's record at an index. */
export async function openPack(base64) {
  let bytes = await inflate(base64);
  function readLine() {
    const line = bytes.subarray(0, bytes.indexOf(NEWLINE));
    bytes = bytes.subarray(line.length + 1);
    return decoder.decode(line);
  }
  const { n_records, streams } = JSON.parse(readLine());
  const lines = Array.from({ length: n_records }, readLine);
  const revive = (_, item) => (item?.$ ? decodeList(bytes, streams[item.$[0]], item.$[1]) : item);
  // A reviver slows parsing tenfold, and the index, which is large, needs none.
  return (index) => JSON.parse(lines[index], lines[index].includes('"$"') ? revive : undefined);
}
