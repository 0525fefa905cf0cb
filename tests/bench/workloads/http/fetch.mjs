const size = Number(process.argv[2]);
let next = 1;
let bytes = 0;

async function work() {
  while (next <= size) {
    const response = await fetch(process.env.BASE_URL + next++);
    if (!response.ok) throw new Error(`status ${response.status}`);
    const body = await response.arrayBuffer();
    bytes += body.byteLength;
  }
}

await Promise.all(Array.from({ length: 50 }, work));
console.log(bytes);
