// What a fleet keeps when it names nothing. Nobody asked for these presets, so one that cannot work is left out.
import type { Construct } from 'constructs';
import { isStockImage } from '../../../lib/arc/names';
import { fromTokens } from '../../core/tokens';
import { CacheFolder } from '../folders/cache-folder';
import { divertedBy, overlap, variablesOf } from '../folders/layout';
import type { KeptFolders } from './kept-folders';

const { BUN, CARGO, COMPOSER, COREPACK, CYPRESS, DOCKER, GO, GRADLE, MAVEN, NPM, PIP, PLAYWRIGHT, PNPM, TOOLS, UV } =
  CacheFolder;

/** Downloads that a tool fetches again when it lacks them, at paths of our own. */
const WITH_ANY_IMAGE = [DOCKER, NPM, PNPM, BUN, GO, PIP, UV, COMPOSER];

/** These lie where an image may have installed something, or point a tool away from it. GitHub's and ARC's have not. */
const WITH_STOCK_IMAGES = [TOOLS, COREPACK, PLAYWRIGHT, CYPRESS, CARGO, GRADLE, MAVEN];

/** npm warns of the first in every job. The second would override a build's own choice of Maven's repository. */
const INTRUSIVE_VARIABLES = ['npm_config_store_dir', 'MAVEN_ARGS'];

/**
 * @param named the pod with only the folders that the user has named
 * @param lay lays out the same pod with other folders, and throws if it cannot keep one
 */
export function withDefaults(
  owner: Construct,
  named: KeptFolders,
  lay: (keep: readonly CacheFolder[]) => KeptFolders,
  adaptsActions: boolean,
): KeptFolders {
  const isStock = fromTokens(owner, (read) => isStockImage(read(named.runner.image ?? '')));
  const presets = [...WITH_ANY_IMAGE, ...(isStock ? WITH_STOCK_IMAGES : [])];
  // Left as it is, actions/cache would report a hit on ~/.cache/Cypress while Cypress looks elsewhere.
  return presets
    .filter((preset) => adaptsActions || preset !== CYPRESS)
    .reduce((folders, whole) => {
      const preset = whole.reduced({ without: INTRUSIVE_VARIABLES, isAliased: isStock });
      try {
        const wider = lay([...folders.keep, preset]);
        variablesOf(owner, wider.keep);
        return clashes(preset, wider) ? folders : wider;
      } catch {
        return folders;
      }
    }, named);
}

/** Whether the user has a variable or a mount of their own for this preset's tool. */
function clashes(preset: CacheFolder, folders: KeptFolders): boolean {
  const { env = [], volumeMounts = [] } = folders.runner;
  const { alias } = preset;
  if (divertedBy(preset, env) || env.some(({ name }) => name in preset.env)) return true;
  if (alias !== undefined && volumeMounts.some(({ mountPath }) => overlap(mountPath, alias))) return true;
  return folders.containers.some((container) =>
    folders
      .seenBy(container)
      .some(({ of, path }) => of === preset && container.volumeMounts?.some((own) => overlap(own.mountPath, path))),
  );
}
