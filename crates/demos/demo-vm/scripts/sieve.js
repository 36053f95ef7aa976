// The sieve of Eratosthenes.

const LIMIT = 500;

function primesUpTo(limit) {
  const isComposite = [];
  while (isComposite.length <= limit) isComposite.push(false);
  const primes = [];
  for (let n = 2; n <= limit; n++) {
    if (isComposite[n]) continue;
    primes.push(n);
    for (let multiple = n * n; multiple <= limit; multiple += n) isComposite[multiple] = true;
  }
  return primes;
}

const primes = primesUpTo(LIMIT);
console.log(primes.length, "primes up to", LIMIT, "of which the last is", primes[primes.length - 1]);

// The product outgrows the small integers, and then the exact ones.
let product = 1;
for (let i = 0; i < 20; i++) {
  product *= primes[i];
  if (i % 5 === 4) console.log("the first", i + 1, "multiply to", product);
}
