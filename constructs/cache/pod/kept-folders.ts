import type { Construct } from 'constructs';
import type { Container, PodSpec } from 'kubernetes-types/core/v1';
import { RUNNER_ID, stockUserOf } from '../../../lib/arc/names';
import type { PlannedFolder } from '../../../lib/api/disk';
import { listed } from '../../../lib/manifest/spelling';
import { propError } from '../../core/props';
import { fromTokens } from '../../core/tokens';
import { CacheFolder, RUNNER } from '../folders/cache-folder';
import { type Dockerd, dockerStore, isRootless } from './dockerd';
import { checkMounts, type KeptMount, overlap, parentsOf } from '../folders/layout';

export interface FileOwner {
  readonly uid: number;
  readonly gid: number;
}

interface KeptFoldersProps {
  readonly keep: readonly CacheFolder[];
  readonly dockerd: Dockerd | undefined;
  /** The path of the pool, if its disks are prepared without root. */
  readonly nonRootPool: string | undefined;
}

/** The kept folders of one pod: which containers see each, and whose it is. */
export class KeptFolders {
  readonly keep: readonly CacheFolder[];
  readonly runner: Container;
  /** The runner's. */
  readonly user: FileOwner;
  /** The folders above the runner's mounts of which each job gets its own copy, outermost first. */
  readonly parents: readonly string[];
  readonly containers: readonly Container[];
  private readonly mounts: readonly KeptMount[];
  /** Second mounts of the runner's folders, at their tools' default paths. */
  private readonly aliases: readonly KeptMount[];

  constructor(
    private readonly owner: Construct,
    private readonly props: KeptFoldersProps,
    private readonly pod: PodSpec,
  ) {
    this.containers = [...(pod.initContainers ?? []), ...pod.containers];
    this.runner = this.named(RUNNER, 'cache');
    this.user = this.userOf(this.runner);
    this.keep = props.keep;
    this.mounts = props.keep.flatMap((of) => this.mountsOf(of));
    checkMounts(owner, this.mounts);

    // A volume that is there already, such as the work folder, is the job's own.
    const taken = new Set(this.runner.volumeMounts?.map(({ mountPath }) => mountPath));
    const used = [...taken, ...this.seenInPlaceBy(this.runner).map(({ path }) => path)];
    this.aliases = this.mounts.flatMap((mount) => {
      const path = mount.of.alias;
      return path === undefined || used.some((each) => overlap(each, path)) ? [] : { ...mount, path };
    });
    const chains = this.seenBy(this.runner).map(parentsOf);
    this.parents = [...new Set(chains.filter(([outermost = '']) => !taken.has(outermost)).flat())];
  }

  seenBy(container: Container): KeptMount[] {
    return [...this.seenInPlaceBy(container), ...(container.name === RUNNER ? this.aliases : [])];
  }

  private seenInPlaceBy({ name }: Container): KeptMount[] {
    // `docker run -v` names paths in dockerd's container. The runner passes the tool cache to every `container:` job
    // unasked, and what root installed there would break the jobs that follow.
    const isShared = ({ of, container }: KeptMount) => container === RUNNER && of !== CacheFolder.TOOLS;
    const isDockerd = name === this.props.dockerd?.container;
    return this.mounts.filter((mount) => mount.container === name || (isDockerd && isShared(mount)));
  }

  private userOf({ name, image = '', securityContext: own = {} }: Container): FileOwner {
    const { securityContext: pod = {} } = this.pod;
    const inImage = name === RUNNER ? fromTokens(this.owner, (read) => stockUserOf(read(image)) ?? RUNNER_ID) : 0;
    return { uid: own.runAsUser ?? pod.runAsUser ?? inImage, gid: own.runAsGroup ?? pod.runAsGroup ?? inImage };
  }

  /** The folders as the program in the pod is told of them. */
  planned(): PlannedFolder[] {
    return this.mounts.map(({ of, folder, container }) => {
      const isDocker = of === CacheFolder.DOCKER;
      const asRoot = isDocker && !this.props.dockerd?.rootless;
      const { uid, gid } = asRoot ? { uid: 0, gid: 0 } : this.userOf(this.named(container, of.toString()));
      return { name: folder, uid, gid, daemon: isDocker || container !== RUNNER ? container : undefined };
    });
  }

  private mountsOf(of: CacheFolder): KeptMount[] {
    const { dockerd, nonRootPool } = this.props;
    const refuse = (why: string) => propError(this.owner, `cache.keep has ${of.toString()}, but ${why}`);
    if (of !== CacheFolder.DOCKER) {
      const container = this.named(of.container, of.toString());
      if (this.pod.initContainers?.includes(container) && container.restartPolicy !== 'Always') {
        throw refuse(
          `${of.container} is an init container, which ends before a job has its scope, so it would find nothing. ` +
            'Keep the folder for the runner, or for a sidecar.',
        );
      }
      const { uid } = this.userOf(container);
      if (nonRootPool !== undefined && uid !== this.user.uid) {
        throw refuse(
          `${of.container} runs as uid ${uid}, and ${nonRootPool} is nonRoot, so only the runner's user can own a ` +
            'folder. Give both the same runAsUser, or use a pool without nonRoot.',
        );
      }
      return of.mounts.map((mount) => ({ ...mount, of, container: of.container }));
    }

    if (!dockerd)
      throw refuse(
        'no containerMode gives this pod a dockerd, so nothing would be kept. Use ContainerMode.dockerSidecar(), also ' +
          'in place of a sidecar of your own, or `type: dind` in Helm values. Or leave the folder out.',
      );
    if (nonRootPool !== undefined) {
      throw refuse(
        `${nonRootPool} is nonRoot, and only root can empty a disk that holds images. Use a pool without nonRoot.`,
      );
    }
    const container = this.named(dockerd.container, of.toString());
    if (container !== this.runner && isRootless(this.owner, container.image)) {
      throw refuse(
        `the sidecar ${container.image} is rootless and keeps its layers elsewhere, so nothing would be kept. ` +
          'Use an image that is not rootless, or leave the folder out.',
      );
    }
    return [{ ...dockerStore(this.owner, container, dockerd), of, container: container.name }];
  }

  private named(name: string, subject: string): Container {
    const container = this.containers.find((each) => each.name === name);
    if (container) return container;
    const names = this.containers.map((each) => each.name);
    throw propError(
      this.owner,
      `${subject} is for the container "${name}", which the pod lacks, so nothing would be kept. ` +
        `Its containers are ${listed(names, 'and')}.`,
    );
  }
}
