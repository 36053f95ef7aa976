// The orbits of the four outer planets. With --stats, see the site in `vector` learn doubles.

const STEPS = 10;
const SOLAR_MASS = 4 * Math.PI * Math.PI;
const DAYS_PER_YEAR = 365.24;

function vector(x, y, z) {
  return [x, y, z];
}

function scaled(v, factor) {
  return vector(v[0] * factor, v[1] * factor, v[2] * factor);
}

function difference(a, b) {
  return vector(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
}

function square(v) {
  return v[0] * v[0] + v[1] * v[1] + v[2] * v[2];
}

function addTo(sum, v, factor) {
  for (let axis = 0; axis < 3; axis++) sum[axis] += v[axis] * factor;
}

function body(position, velocity, mass) {
  return { position: position, velocity: scaled(velocity, DAYS_PER_YEAR), mass: mass * SOLAR_MASS };
}

const bodies = [
  body(vector(0, 0, 0), vector(0, 0, 0), 1),
  body(
    vector(4.84143144246472082945, -1.16032004402742839362, -1.03622044471123109494e-1),
    vector(1.66007664274403694959e-3, 7.69901118419740425025e-3, -6.90460016972063023554e-5),
    9.54791938424326609124e-4,
  ),
  body(
    vector(8.34336671824457987790, 4.12479856412430479374, -4.03523417114321381099e-1),
    vector(-2.76742510726862411081e-3, 4.99852801234917238946e-3, 2.30417297573763929463e-5),
    2.85885980666130812119e-4,
  ),
  body(
    vector(1.28943695621391310164e1, -1.51111514016986312525e1, -2.23307578892655734302e-1),
    vector(2.96460137564761618037e-3, 2.37847173959480950187e-3, -2.96589568540237556131e-5),
    4.36624404335156298062e-5,
  ),
  body(
    vector(1.53796971148509165498e1, -2.59193146099879641146e1, 1.79258772950371181757e-1),
    vector(2.68067772490389322511e-3, 1.62824170038242295431e-3, -9.51592254519715870971e-5),
    5.15138902046611451304e-5,
  ),
];

function energy() {
  let sum = 0;
  for (let i = 0; i < bodies.length; i++) {
    const a = bodies[i];
    sum += 0.5 * a.mass * square(a.velocity);
    for (let j = i + 1; j < bodies.length; j++) {
      const b = bodies[j];
      sum -= (a.mass * b.mass) / Math.sqrt(square(difference(a.position, b.position)));
    }
  }
  return sum;
}

function advance(time) {
  for (let i = 0; i < bodies.length; i++) {
    const a = bodies[i];
    for (let j = i + 1; j < bodies.length; j++) {
      const b = bodies[j];
      const apart = difference(a.position, b.position);
      const squared = square(apart);
      const pull = time / (squared * Math.sqrt(squared));
      addTo(a.velocity, apart, -b.mass * pull);
      addTo(b.velocity, apart, a.mass * pull);
    }
    addTo(a.position, a.velocity, time);
  }
}

// The sun moves so that the whole has no momentum.
for (let i = 1; i < bodies.length; i++) {
  addTo(bodies[0].velocity, bodies[i].velocity, -bodies[i].mass / SOLAR_MASS);
}
console.log(energy().toFixed(9));
for (let step = 0; step < STEPS; step++) advance(0.01);
console.log(energy().toFixed(9), energy());
