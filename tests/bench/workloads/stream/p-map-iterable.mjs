import { pMapIterable } from "p-map";

function* range(last) {
  for (let item = 1; item <= last; item++) yield item;
}

const items = range(Number(process.argv[2]));
let total = 0;
for await (const value of pMapIterable(items, async (item) => item * 2, { concurrency: 100 })) total += value;
console.log(total);
