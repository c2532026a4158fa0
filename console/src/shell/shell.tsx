import "./shell.css";
import { Burger, Drawer } from "@mantine/core";
import { useDidUpdate, useMediaQuery } from "@mantine/hooks";
import { type ReactNode, useRef, useState } from "react";
import { Outlet, useLocation, useNavigation } from "react-router";
import { Brand } from "./brand.tsx";
import { useMe } from "./session.tsx";
import { Sidebar } from "./sidebar.tsx";
import { SessionEnded } from "./sign-in.tsx";

export function Shell(): ReactNode {
  const { expired } = useMe();
  const isWide = useMediaQuery("(min-width: 56em)", true, { getInitialValueInEffect: false });
  const [isMenuOpen, setMenuOpen] = useState(false);
  const { key, pathname } = useLocation();
  const main = useRef<HTMLElement>(null);

  useDidUpdate(() => setMenuOpen(false), [key]);
  // A new page is read from its top, unless it has put the focus somewhere itself.
  useDidUpdate(() => {
    main.current?.scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [pathname]);

  return (
    <div className="shell" data-wide={isWide || undefined}>
      <header className="shell-side">
        <button type="button" className="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        {!isWide && <Burger size="sm" aria-label="Menu" aria-expanded={isMenuOpen} onClick={() => setMenuOpen(true)} />}
        <Brand />
        {isWide && <Sidebar />}
      </header>
      <Drawer
        opened={isMenuOpen && !isWide}
        onClose={() => setMenuOpen(false)}
        title={<Brand />}
        size={300}
        className="shell-drawer"
      >
        <Sidebar />
      </Drawer>
      <main ref={main} tabIndex={-1} aria-busy={useNavigation().state === "loading"}>
        {expired && <SessionEnded />}
        <Outlet />
      </main>
    </div>
  );
}
