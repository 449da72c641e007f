// How a credential is known, so that it reaches neither a message nor an imported app.

const FORMS = {
  gitHubGitLabOrSlack: /\b(?:gh[opsur]_|github_pat_|glpat-|xox[abp]-)[\w-]{8,}/,
  npm: /\bnpm_[A-Za-z0-9]{30,}/,
  awsKeyId: /\bAKIA[0-9A-Z]{16}\b/,
  jwt: /\beyJ[\w-]{8,500}\.[\w-]{8,}\.[\w-]+/,
  privateKey: /-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/,
  loginInAddress: /(?<=:\/\/)[^\s/@:$]+:[^\s/$]+(?=@)/,
  assignment: /(?<=(?:token|password|passwd|secret|api[-_]?key)=["']?)[^\s"'$/{][^\s"'&]{5,}/,
};

export const TOKEN = new RegExp(
  Object.values(FORMS)
    .map(({ source }) => source)
    .join('|'),
  'gi',
);

/** The name of a variable whose value is a credential. */
export const SECRET_NAME =
  /(^|_)(TOKEN|PAT|PASSWORD|PASSWD|PASS|SECRET|CREDENTIALS?|AUTH|(PRIVATE|API|ACCESS|SECRET|LICENSE)_?KEY)(_(?!FILE|PATH|DIR|NAME|URL|ENABLED|TYPE)|$)|(TOKEN|PASSWORD)$/i;

export const redacted = (text: string) => text.replaceAll(TOKEN, 'REDACTED');
