interface Bound {
  value: string;
  onChange(event: { target: { value: string } }): void;
}

/** Gives the props that tie a text input to one field of a form's value. */
export function binder<Fields>(
  value: Fields,
  change: (fields: Partial<Fields>) => void,
): (name: keyof Fields) => Bound {
  return (name) => ({
    value: String(value[name] ?? ""),
    onChange: ({ target }) => change({ [name]: target.value } as Partial<Fields>),
  });
}
