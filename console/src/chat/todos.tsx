import { Circle, CircleCheck, CircleDot } from "lucide-react";
import type { ReactNode } from "react";
import type { Part } from "../api.ts";

interface Todo {
  content: string;
  status: keyof typeof MARKS;
}

const MARKS = {
  pending: <Circle role="img" aria-label="To do" />,
  in_progress: <CircleDot role="img" aria-label="In progress" />,
  completed: <CircleCheck role="img" aria-label="Done" />,
};

/** The list that this part sets, if it is such a call. Its success shows that the engine found the list well formed. */
export function todosOf(part: Part): Todo[] | undefined {
  const isSet = part.kind === "tool" && part.name === "write_todos" && part.result?.is_error === false;
  return isSet && (part.decision ?? "approved") === "approved" && Array.isArray(part.args.todos)
    ? part.args.todos
    : undefined;
}

/** The plan that a coding harness reported during this part. */
export function planOf(part: Part): Todo[] | undefined {
  return part.kind === "tool" ? part.details?.find((detail) => detail.kind === "plan")?.entries : undefined;
}

export function Todos({ todos, title = "To-dos" }: { todos: Todo[]; title?: string }): ReactNode {
  const done = todos.filter(({ status }) => status === "completed");
  return (
    <div className="panel todos">
      <strong>
        {title}: {done.length} of {todos.length} done
      </strong>
      <ul>
        {[...todos.entries()].map(([place, { content, status }]) => (
          <li key={place} data-status={status}>
            {MARKS[status]}
            {content}
          </li>
        ))}
      </ul>
    </div>
  );
}
