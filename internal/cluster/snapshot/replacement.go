package snapshot

// WaitsForPodToEnd reports whether the workload replaces a pod only after a kubelet has confirmed that it ended.
// It is false for a nil workload.
func (w *Workload) WaitsForPodToEnd() bool {
	return w != nil && (w.Kind == KindStatefulSet || (w.Job != nil && w.Job.WaitsForExit))
}
