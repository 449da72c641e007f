name: ci-cluster
description: GitHub runners with warm caches
runtime: nodejs
config:
  organization:
    type: string
    description: The GitHub organization that the runners work for
  githubToken:
    type: string
    secret: true
    description: A token that may manage that organization's self-hosted runners
