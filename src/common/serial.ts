export type Serial = <Result>(job: () => Promise<Result>) => Promise<Result>;

/** Gives a function that runs jobs one at a time, in order. A job that fails does not stop the next. */
export function serial(): Serial {
  let last: Promise<unknown> = Promise.resolve();
  return (job) => {
    const result = last.then(job);
    last = result.catch(() => {});
    return result;
  };
}
