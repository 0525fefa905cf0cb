import pMap from "p-map";

const items = new Array(Number(process.argv[2]));
for (let index = 0; index < items.length; index++) items[index] = index + 1;

const results = await pMap(items, async (item) => item * 2, { concurrency: 100 });
console.log(results.reduce((total, result) => total + result, 0));
