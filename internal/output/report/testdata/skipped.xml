<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="1">
  <testsuite name="spotchaos drain" tests="1" failures="0" errors="0" skipped="1" time="0.000">
    <testcase classname="spotchaos.run" name="verdict" time="0.000">
      <skipped message="SKIPPED (drain): Saturday is outside the window Mon-Fri 10:00-16:00">SKIPPED (drain): Saturday is outside the window Mon-Fri 10:00-16:00&#xA;&#xA;Run 20260310-101500-k3f9, context staging, seed 42</skipped>
    </testcase>
  </testsuite>
</testsuites>
