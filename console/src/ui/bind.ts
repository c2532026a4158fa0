import { fieldError } from "./faults.ts";

interface Bound {
  value: string;
  error: string | undefined;
  onChange(event: { target: { value: string } }): void;
}

/**
 * Gives the props that tie a text input to one field of a form's value. With the `error` of a save, the field at fault
 * shows it. `prefix` is where the fields stand in the request, such as `users.0.`.
 */
export function binder<Fields>(
  value: Fields,
  change: (fields: Partial<Fields>) => void,
  error?: unknown,
  prefix = "",
): (name: keyof Fields & string) => Bound {
  return (name) => ({
    value: String(value[name] ?? ""),
    error: fieldError(error, prefix + name),
    onChange: ({ target }) => change({ [name]: target.value } as Partial<Fields>),
  });
}
