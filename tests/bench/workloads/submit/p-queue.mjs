import PQueue from "p-queue";

const size = Number(process.argv[2]);

let total = 0;
async function add(item) {
  total += item * 2;
}

const queue = new PQueue({ concurrency: 100 });
for (let item = 1; item <= size; item++) queue.add(() => add(item));
await queue.onIdle();
console.log(total);
