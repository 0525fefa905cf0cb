import pLimit from "p-limit";

const size = Number(process.argv[2]);

let total = 0;
async function add(item) {
  total += item * 2;
}

const limit = pLimit(100);
const tasks = [];
for (let item = 1; item <= size; item++) tasks.push(limit(add, item));
await Promise.all(tasks);
console.log(total);
