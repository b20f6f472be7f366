version: 2
project_name: toolgate

before:
  hooks:
    - go generate ./sandbox/internal/guestbin

builds:
  - main: ./cmd/proxy
    binary: toolgate
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    tags: [embedguest]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, README.md, docs/*.md, configs/*.yaml, deploy/apparmor/*, deploy/systemd/*]

nfpms:
  - formats: [deb]
    description: An OpenAI-compatible proxy that runs a model's tools in sandboxes
    maintainer: The Toolgate authors
    license: Apache-2.0
    section: net
    dependencies: [passwd]
    recommends: [ca-certificates, git, python3]
    contents:
      - {src: deploy/systemd/*, dst: /usr/lib/systemd/system/}
      - {src: deploy/apparmor/toolgate, dst: /usr/share/toolgate/apparmor/toolgate}
      - {src: docs/*.md, dst: /usr/share/doc/toolgate/}
      - {src: LICENSE, dst: /usr/share/doc/toolgate/copyright}
    scripts:
      postinstall: deploy/deb/postinst
      preremove: deploy/deb/prerm
      postremove: deploy/deb/postrm

checksum:
  name_template: checksums.txt

release:
  draft: true
