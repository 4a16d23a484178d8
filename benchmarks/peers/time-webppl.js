// Prints [best seconds, results] for each set of Infer's options. Compiling is left out.
const fs = require("fs");
const webppl = require("webppl/src/main");

const [path, runs, repeats] = process.argv.slice(2);
global.clock = { now: () => performance.now() / 1000 };

const timed = `
mapN(function() {
  var start = clock.now();
  var posterior = Infer(OPTIONS, model);
  return [clock.now() - start, posterior];
}, ${repeats})`;

for (const options of JSON.parse(runs)) {
  const program = fs.readFileSync(path, "utf8") + timed.replace("OPTIONS", JSON.stringify(options));
  webppl.run(program, (store, timings) => {
    const last = timings.at(-1)[1];
    // A filter keeps no list of draws, so its mean stands for them.
    const terms = () => last.support().map((value) => Number(value) * Math.exp(last.score(value)));
    const values = last.samples
      ? last.samples.map((sample) => Number(sample.value))
      : [terms().reduce((total, term) => total + term)];
    console.log(JSON.stringify([Math.min(...timings.map((timing) => timing[0])), values]));
  });
}
