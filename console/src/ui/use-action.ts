import { type UseMutationOptions, type UseMutationResult, useMutation } from "@tanstack/react-query";
import { useRef } from "react";

export type Action<Result, Input> = Omit<UseMutationResult<Result, Error, Input>, "mutate" | "mutateAsync"> & {
  mutate(input: Input): void;
};

/**
 * `useMutation`, but a call is ignored while another is under way. Checking `isPending` is not enough for that:
 * it changes with the next render, and a second key press can come first.
 */
export function useAction<Result, Input = void>(
  options: UseMutationOptions<Result, Error, Input>,
): Action<Result, Input> {
  const isRunning = useRef(false);
  const mutation = useMutation(options);
  function mutate(input: Input): void {
    if (isRunning.current) return;
    isRunning.current = true;
    const release = (): void => {
      isRunning.current = false;
    };
    mutation.mutateAsync(input).then(release, release);
  }
  return { ...mutation, mutate };
}
