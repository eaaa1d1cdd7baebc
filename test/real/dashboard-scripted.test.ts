import type { Locator, Page } from 'playwright-core';
import { describe, expect, it } from 'vitest';
import { jsonResponse } from '../../local/simulators/simulated-server.ts';
import { PHASES } from '../../shared/domain/phases.ts';
import { machineView, poolView, startScripted } from '../dashboard/scripted-api.ts';
import { machineDetail, PATIENCE, row, rows, useChromium } from './dashboard-browser.ts';

const open = useChromium();
const epoch = Date.now() - 100_000;
const RUNNING = { Pending: 0, Creating: 10, Initializing: 50, Running: 60 };
const lastError = { kind: 'OverQuota', message: 'no cores left' } as const;

function running(count: number) {
  return Array.from({ length: count }, (_, index) => machineView(index + 1, RUNNING, { epoch }));
}

function hasFocus(locator: Locator) {
  return locator.evaluate((element) => element === document.activeElement);
}

function isOnScreen(locator: Locator) {
  return locator.evaluate((element) => {
    const { left, top, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + 20, top + height / 2));
  });
}

/** The lowest WCAG contrast of any text on the page against the nearest opaque background. */
function worstContrast(page: Page) {
  return page.evaluate(() => {
    const canvas = new OffscreenCanvas(1, 1).getContext('2d') as OffscreenCanvasRenderingContext2D;
    const measure = (colour: string) => {
      canvas.clearRect(0, 0, 1, 1);
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
      const [r = 0, g = 0, b = 0, alpha] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
        byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
      );
      return { light: 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05, isOpaque: alpha === 1 };
    };
    const behind = (element: Element): number => {
      const { light, isOpaque } = measure(getComputedStyle(element).backgroundColor);
      return isOpaque || !element.parentElement ? light : behind(element.parentElement);
    };
    const ratios = [...document.body.querySelectorAll('*')]
      .filter(({ childNodes }) => [...childNodes].some((node) => node instanceof Text && node.data.trim()))
      .map((element) => measure(getComputedStyle(element).color).light / behind(element))
      .map((ratio) => Math.max(ratio, 1 / ratio));
    return { ratio: Math.min(...ratios), texts: ratios.length, isDark: behind(document.body) < 0.5 };
  });
}

describe('the dashboard in Chromium, against a scripted API that serves generated machines', () => {
  it('shows the one stuck machine of 1,000 at once, and reaches any other', async () => {
    const { api, dashboard } = await startScripted();
    const stuck = machineView(777, { Pending: 0, CrashLoopBackOff: 10 }, { epoch, lastError, progress: 'retrying' });
    api.machines = running(1000).with(776, stuck);
    const page = await open(dashboard.url);

    await page.getByRole('heading', { name: 'Machines 1000' }).waitFor();
    expect(await rows(page).first().innerText()).toMatch(/#777.*CrashLoopBackOff.*retrying.*OverQuota no cores left/s);
    expect(await rows(page).count()).toBeLessThan(100);

    await page.getByRole('listbox').press('End');
    await machineDetail(page, 1000).waitFor();
    expect(await isOnScreen(row(page, 1000))).toBe(true);

    await page.getByRole('listbox').evaluate((list) => list.scrollTo(0, (list.scrollHeight * 499) / 1000));
    await expect.poll(() => isOnScreen(row(page, 505)), PATIENCE).toBe(true);

    await page.getByRole('searchbox').fill('ABC123-432');
    await page.getByRole('heading', { name: 'Machines 1 of 1000' }).waitFor();
    expect(await isOnScreen(row(page, 432))).toBe(true);
  });

  it('gives each phase its share of the bar', async () => {
    const { api, dashboard } = await startScripted();
    api.machines = running(1);
    const page = await open(dashboard.url);

    const box = (phase: string) => row(page, 1).locator(`[data-phase=${phase}]`).boundingBox();
    const [pending, creating] = [await box('Pending'), await box('Creating')];

    expect(Number(creating?.width) / Number(pending?.width)).toBeCloseTo(4, 1);
    expect(creating?.x).toBeCloseTo(Number(pending?.x) + Number(pending?.width), 0);
  });

  it('works by keyboard, and keeps the focus and the selection while rows move and go', async () => {
    const { api, dashboard } = await startScripted();
    api.machines = running(3);
    const page = await open(dashboard.url);
    await row(page, 3).waitFor();
    const list = page.getByRole('listbox');

    for (let presses = 0; presses < 10 && !(await hasFocus(list)); presses++) await page.keyboard.press('Tab');
    await page.keyboard.press('ArrowDown');
    await page.keyboard.press('ArrowDown');
    await machineDetail(page, 2).waitFor();

    api.machines[1] = machineView(2, { ...RUNNING, Draining: 70 }, { epoch });
    await expect.poll(() => rows(page).first().innerText(), PATIENCE).toContain('Draining');
    expect(await list.getAttribute('aria-activedescendant')).toBe(await row(page, 2).getAttribute('id'));

    api.machines[1] = machineView(2, { ...RUNNING, Draining: 70, Deleted: 80 }, { epoch });
    await machineDetail(page, 2).getByText('Deleted').waitFor();
    expect(await row(page, 2).count()).toBe(0);
    expect(await hasFocus(list)).toBe(true);

    await page.keyboard.press('ArrowDown');
    await machineDetail(page, 1).waitFor();
    await page.getByLabel('Show deleted').press('Space');
    await row(page, 2).waitFor();
  });

  it('keeps what is being typed, and a focused event, through a refresh', async () => {
    const { api, dashboard } = await startScripted();
    const event = (ordinal: number) => ({
      at: new Date(epoch + ordinal).toISOString(),
      type: 'Added',
      message: `event ${ordinal}`,
      machine: `workers-abc123-${ordinal}`,
    });
    api.machines = running(1);
    api.events = [event(1)];
    const page = await open(dashboard.url);

    await page.getByLabel('Replicas').fill('12');
    api.pools = [poolView('workers', { desired: 5 })];
    await page.getByText('Adds 7 machines').waitFor();
    expect(await hasFocus(page.getByLabel('Replicas'))).toBe(true);

    await page.getByRole('listbox').press('Tab');
    api.events = Array.from({ length: 200 }, (_, index) => event(200 - index));
    api.pools = [poolView('workers', { desired: 6 })];
    await page.getByText('0 of 6 ready').waitFor();
    await page.keyboard.press('Enter');
    await machineDetail(page, 1).waitFor();

    await page.getByRole('listbox').focus();
    await page.getByText('event 200').waitFor();
  });

  it('shows markup as text, and links only to https', async () => {
    const { api, dashboard } = await startScripted();
    const markup = '<b id="injected">bold</b>';
    const consoleUrl = 'https://console.example/states/1';
    const fields = { epoch, progress: markup, zone: markup, lastError: { ...lastError, message: markup } };
    api.pools = [poolView('workers', { conditions: [{ type: markup, reason: 'Invalid', message: markup }] })];
    api.events = [{ at: new Date(epoch).toISOString(), type: markup, message: markup }];
    api.machines = [
      machineView(1, { Creating: 0 }, { ...fields, execution: { arn: 'a', consoleUrl } }),
      machineView(2, { Creating: 0 }, { ...fields, execution: { arn: 'b', consoleUrl: 'javascript:void 0' } }),
    ];
    const page = await open(dashboard.url);

    await row(page, 1).click();
    expect(await machineDetail(page, 1).getByRole('link').getAttribute('href')).toBe(consoleUrl);
    await row(page, 2).click();
    expect(await machineDetail(page, 2).getByText(markup).count()).toBe(3);
    expect(await machineDetail(page, 2).getByRole('link').count()).toBe(0);
    expect(await page.locator('#injected').count()).toBe(0);
  });

  it('shows the kept console lines of a failed machine, as text', async () => {
    const { api, dashboard } = await startScripted();
    const consoleTail = { readAt: new Date(epoch).toISOString(), lines: ['<b id="injected">', 'join failed'] };
    api.machines = [machineView(1, { Joining: 0, Deleting: 60 }, { epoch, lastError, consoleTail })];
    const page = await open(dashboard.url);

    await row(page, 1).click();

    expect(await machineDetail(page, 1).locator('pre').textContent()).toBe('<b id="injected">\njoin failed');
    expect(await page.locator('#injected').count()).toBe(0);
  });

  it('follows the address from pool to pool, and says when one is gone', async () => {
    const { api, dashboard } = await startScripted();
    api.pools = [poolView('batch'), poolView('workers')];
    api.machines = running(2);
    const page = await open(dashboard.url);
    await page.getByText('No machines.').waitFor();

    await page.getByRole('link', { name: 'workers' }).press('Enter');
    await row(page, 2).waitFor();
    api.pools.pop();

    await page.getByRole('heading', { name: 'There is no pool named workers' }).waitFor();
  });

  it('keeps the last picture while the API refuses, says so, and recovers', async () => {
    const { api, dashboard } = await startScripted();
    api.machines = running(2);
    const page = await open(dashboard.url);
    await row(page, 2).waitFor();

    api.refusal = jsonResponse(403, { message: 'The security token is expired' });
    expect(await page.getByRole('alert').innerText()).toMatch(/Not live.*token is expired.*how things stood/s);
    expect(await rows(page).count()).toBe(2);

    api.refusal = undefined;
    await page.getByRole('alert').waitFor({ state: 'detached' });
  });

  it.each(['light', 'dark'] as const)('is legible in %s, and names every phase in words', async (colorScheme) => {
    const { api, dashboard } = await startScripted();
    const conditions = ['Paused', 'MachinesFailing'].map((type) => ({ type, reason: 'Why', message: 'What' }));
    const phases = PHASES.filter((phase) => phase !== 'Deleted');
    api.pools = [poolView('workers', { conditions })];
    api.machines = phases.map((phase, index) => machineView(index + 1, { [phase]: 0 }, { epoch, lastError }));
    const page = await open(dashboard.url, { colorScheme });
    await row(page, 1).click();
    await machineDetail(page, 1).waitFor();

    const { ratio, texts, isDark } = await worstContrast(page);

    expect(isDark).toBe(colorScheme === 'dark');
    expect(texts).toBeGreaterThan(50);
    expect(ratio).toBeGreaterThanOrEqual(4.5);
    for (const [index, phase] of phases.entries()) expect(await row(page, index + 1).innerText()).toContain(phase);
  });

  it('fits a phone', async () => {
    const { api, dashboard } = await startScripted();
    api.machines = running(3);
    const page = await open(dashboard.url, { viewport: { width: 390, height: 800 } });

    const bar = await row(page, 1).locator('.bar').boundingBox();

    expect(bar?.width).toBeGreaterThan(60);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  });
});
