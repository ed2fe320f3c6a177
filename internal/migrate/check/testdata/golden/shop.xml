<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="2" errors="0" skipped="1">
  <testsuite name="spotchaos check" tests="4" failures="2" errors="0" skipped="1" time="0.000">
    <testcase classname="shop" name="Deployment/mailer" time="0.000">
      <system-out>spot: ready</system-out>
    </testcase>
    <testcase classname="shop" name="Deployment/cart" time="0.000">
      <failure message="cart has one replica, so each preemption takes it down.">cart has one replica, so each preemption takes it down.&#xA;spot: fixable&#xA;error [lone-replica] cart has one replica, so each preemption takes it down. (testdata/shop.yaml:11)&#xA;Fix: Set spec.replicas to 2, on different nodes.</failure>
    </testcase>
    <testcase classname="shop" name="Widget/gadget" time="0.000">
      <skipped message="whether it may move is unknown">whether it may move is unknown&#xA;spot: unknown</skipped>
    </testcase>
    <testcase classname="shop" name="StatefulSet/orders" time="0.000">
      <failure message="orders keeps its PostgreSQL data on the emptyDir data (/var/lib/postgresql/data), which is lost with the node.">orders keeps its PostgreSQL data on the emptyDir data (/var/lib/postgresql/data), which is lost with the node.&#xA;spot: unsuitable&#xA;error [local-data] orders keeps its PostgreSQL data on the emptyDir data (/var/lib/postgresql/data), which is lost with the node. (testdata/shop.yaml:49)&#xA;Fix: Back the data up, then put it on a persistentVolumeClaim (volumeClaimTemplates in a StatefulSet) and keep the pod on on-demand nodes.</failure>
    </testcase>
  </testsuite>
</testsuites>
