<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="lastrites" tests="1" failures="0" errors="0" skipped="1" time="4.94">
    <testcase classname="kubernetes v1.34.3" name="held_secret_goes" time="4.94">
      <properties>
        <property name="verdict" value="reproduced" />
        <property name="origin" value="upstream" />
      </properties>
      <skipped type="pytest.xfail" message="reproduced: step: it goes">step: it goes
expected: Secret held-b913fd6e is gone
found: Secret held-b913fd6e is terminating, with finalizers lastrites.example/hold
why:
  Secret/held-b913fd6e  [terminating]
     held by the finalizer lastrites.example/hold (set by scenario)
  Root cause: Secret/held-b913fd6e
    the finalizer lastrites.example/hold (set by scenario) has not been removed</skipped>
    </testcase>
  </testsuite>
</testsuites>
