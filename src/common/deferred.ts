export interface Deferred<Value> {
  promise: Promise<Value>;
  resolve(value: Value): void;
  reject(reason: unknown): void;
}

/** `Promise.withResolvers`, which Node.js 20 lacks. A rejection that nobody awaits is not an error. */
export function deferred<Value = void>(): Deferred<Value> {
  const result = {} as Deferred<Value>;
  result.promise = new Promise((resolve, reject) => Object.assign(result, { resolve, reject }));
  result.promise.catch(() => {});
  return result;
}
