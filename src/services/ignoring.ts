/** A rejection handler that turns the error with this code into undefined, and rethrows any other. */
export function ignoring(code: string): (error: { code?: string }) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
  };
}
