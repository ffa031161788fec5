// Reads and works the Run view.

import type { Page } from "playwright-core";

import { sees } from "./visit.js";

export const texts = (page: Page, selector: string): Promise<string[]> => page.locator(selector).allTextContents();
export const verdictIs = (page: Page, label: string): Promise<void> => sees(page, ".verdict .label", label);
export const openCase = (page: Page, name: string): Promise<void> => page.locator(".case > summary", { hasText: name }).first().click();
