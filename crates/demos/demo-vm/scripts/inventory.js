// Objects, for-in and exceptions.

function show(object) {
  let text = "";
  for (const name in object) text += (text ? ", " : "") + name + ": " + object[name];
  return "{" + text + "}";
}

function take(stock, item, count) {
  if (stock[item] === undefined) throw "there is no such thing as " + item;
  if (stock[item] < count) throw { item: item, missing: count - stock[item] };
  stock[item] -= count;
}

// Takes all of the order, or nothing.
function deliver(stock, order) {
  const taken = [];
  try {
    for (const item in order) {
      take(stock, item, order[item]);
      taken.push(item);
    }
  } catch (problem) {
    while (taken.length > 0) {
      const item = taken.pop();
      stock[item] += order[item];
    }
    throw problem;
  }
}

const stock = { flour: 2.5, eggs: 12 };
stock.milk = 1.5;
const orders = [
  { flour: 0.5, eggs: 3 },
  { flour: 1, eggs: 10 },
  { milk: 0.25, saffron: 1 },
  { flour: 0.75, eggs: 2 },
];
const shopping = {};
for (let i = 0; i < orders.length; i++) {
  try {
    deliver(stock, orders[i]);
    console.log("delivered", show(orders[i]));
  } catch (problem) {
    if (problem === "there is no such thing as saffron") {
      console.log(problem);
      continue;
    }
    console.log("short of", show(problem));
    shopping[problem.item] = (shopping[problem.item] || 0) + problem.missing;
  }
}
console.log("left:", show(stock), "to buy:", show(shopping));
