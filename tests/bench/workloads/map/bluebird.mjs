import Bluebird from "bluebird";

const items = new Array(Number(process.argv[2]));
for (let index = 0; index < items.length; index++) items[index] = index + 1;

const double = process.argv[3] === "async" ? async (item) => item * 2 : (item) => item * 2;
const results = await Bluebird.map(items, double, { concurrency: 100 });
console.log(results.reduce((total, result) => total + result, 0));
