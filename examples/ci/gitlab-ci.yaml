# Add this to .gitlab-ci.yml. For Helm charts, the image also needs the program helm.
spot:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - go install github.com/spotchaos/spotchaos/cmd/spotchaos@main
    - spotchaos check -f k8s --fail-on warning -o junit > spot.xml
  artifacts:
    when: always
    reports:
      junit: spot.xml
