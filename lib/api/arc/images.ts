/** The uid and gid of the runner in GitHub's image, and in ARC's from Ubuntu 22.04 on. */
export const RUNNER_ID = 1001;

const GITHUBS_IMAGE = /(^|\/)actions\/actions-runner([:@]|$)/;
const ON_UBUNTU = /actions-runner.*ubuntu-(2[024])\.04/;

/** ARC left this tag on Ubuntu 20.04, and then deprecated it. */
const ARCS_LATEST = /(summerwind|actions-runner-controller)\/actions-runner(-dind(-rootless)?)?(:latest)?$/;

/** Whether it is GitHub's own runner image, from any registry. */
export function isGitHubsImage(image: string): boolean {
  return GITHUBS_IMAGE.test(image);
}

/** The uid and gid of the runner in one of GitHub's or ARC's images, or undefined for any other image. */
export function stockUserOf(image: string): number | undefined {
  const ubuntu = ON_UBUNTU.exec(image)?.[1];
  if (ubuntu === '20' || ARCS_LATEST.test(image)) return 1000;
  return ubuntu !== undefined || isGitHubsImage(image) ? RUNNER_ID : undefined;
}
