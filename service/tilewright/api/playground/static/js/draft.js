// A draft: all that the user has entered about one piece of work, as typed.

const TEXTS = ["ir", "strategy", "threads", "target", "entry", "inputs", "kernel"];

const texts = (values) => Object.fromEntries(Object.entries(values ?? {}).map(([name, it]) => [name, String(it)]));

/** A strategy with the values of its fields. */
export const versionOf = ({ strategy, params }) => ({ strategy: String(strategy ?? ""), params: texts(params) });

const fileOf = ({ role, name, blob, size }) => ({ ...texts({ role, name, blob }), size: Number(size) });

/** A link or an example may hold anything, so only known fields are taken, each as its own type. */
export function draftOf(given) {
  return {
    ...Object.fromEntries(TEXTS.map((name) => [name, String(given[name] ?? "")])),
    params: texts(given.params),
    isTrusted: Boolean(given.isTrusted),
    // On the server, each under the request's field that is its `role`.
    files: (given.files ?? []).map(fileOf),
    // The names of a model's dynamic sizes.
    sizes: (given.sizes ?? []).map(String),
    // While `kernel` names one, the strategy is that kernel's, and the program's waits here.
    whole: given.kernel ? versionOf(given.whole ?? {}) : null,
    // The kernels that were put back: each strategy as it was written, and the `steps` that it came to.
    written: (given.written ?? []).map((it) => ({ ...versionOf(it), name: String(it.name), steps: String(it.steps) })),
  };
}
