// The repositories behind the workflows. Go and Java are this machine's.
import { execFileSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { program } from '../programs';
import type { Project } from './repository';

const prefixOf = (path: string) => dirname(dirname(realpathSync(path)));
const printed = (command: string, ...args: string[]) => execFileSync(command, args, { encoding: 'utf8' }).trim();

/** What a small service imports. */
const GO_MODULES = {
  'github.com/spf13/cobra@v1.8.1': '',
  'go.uber.org/zap@v1.27.0': '',
  'google.golang.org/protobuf@v1.36.10': '/encoding/protojson',
  'golang.org/x/sys@v0.43.0': '/unix',
  'golang.org/x/text@v0.37.0': '/cases',
};

const GO_IMPORTS = Object.entries(GO_MODULES).map(([module, below]) => `_ "${module.split('@')[0]}${below}"`);

export const go = (): Project => ({
  workflow: 'go.yaml',
  options: { online: true, env: { CGO_ENABLED: '0' } },
  tools: { [`go/${printed('go', 'env', 'GOVERSION').slice(2)}`]: printed('go', 'env', 'GOROOT') },
  files: `go mod init app; echo app > .gitignore; echo 'package main; func main() {}' > main.go
    echo 'package main; import (${GO_IMPORTS.join('; ')})' > a.go
    go get ${Object.keys(GO_MODULES).join(' ')}; go mod tidy`,
  change: 'echo "package main; func main() { println($RANDOM) }" > main.go',
});

const BROWSER = `require('playwright-core').chromium.executablePath()`;

/** The browser that Playwright downloads is Debian's Chromium. */
export const node = (): Project => ({
  workflow: 'node.yaml',
  options: {
    online: true,
    env: { npm_config_audit: 'false', npm_config_loglevel: 'http', PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS: '1' },
  },
  tools: { [`node/${printed(program('node24'), '--version').slice(1)}`]: prefixOf(program('node24')) },
  files: `npm init -y; npm install typescript@5.9.3 eslint@9.39.1 webpack@5.102.1 playwright-core
    npm pkg set scripts.build='tsc --skipLibCheck --lib es2022 --types node --outDir dist main.ts' scripts.test='node test.js'
    npm install @types/node@24; printf 'node_modules\\ndist\\n' > .gitignore; echo 'export {}' > main.ts
    echo "require('fs').accessSync(${BROWSER})" > test.js
    browser=$(node -p "${BROWSER}.split('/').slice(-2).join('/')")
    cd /tmp; cp -r /usr/lib/chromium \${browser%/*}; mv \${browser%/*}/chromium $browser; touch ffmpeg-linux
    zip -qry1 - \${browser%/*} ffmpeg-linux > /github/download`,
  change: 'echo "export const commit: number = $RANDOM" > main.ts',
});

export const rust = (crates = 'regex serde_json clap tracing tokio --features tokio/full,clap/derive'): Project => ({
  workflow: 'rust.yaml',
  options: { online: true, programs: [program('cargo')], env: { CARGO_TERM_COLOR: 'never' } },
  files: `cargo init --name app --vcs none; echo /target > .gitignore; cargo add ${crates}; cargo generate-lockfile`,
  change: 'echo "fn main() { println!(\\"$RANDOM\\") }" > src/main.rs',
});

export const gradle = (): Project => ({
  workflow: 'gradle.yaml',
  options: { online: true, programs: [program('gradle')] },
  tools: { 'Java_Temurin-Hotspot_jdk/21.0.0': prefixOf(printed('which', 'javac')) },
  files: `mkdir -p src/main/java; echo 'class A { org.junit.Test t; }' > src/main/java/A.java; printf 'build\\n.gradle\\n' > .gitignore
    echo 'plugins { id "java" }; repositories { mavenCentral() }; dependencies { implementation "junit:junit:4.13.2" }' > build.gradle
    printf '#!/bin/sh\\nexec gradle --no-daemon "$@"\\n' > gradlew; chmod +x gradlew`,
  change: 'echo "class B { int commit = $RANDOM; }" > src/main/java/B.java',
});
