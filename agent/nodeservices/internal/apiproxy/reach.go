package apiproxy

// ReachesAPI reports whether any API server was ready when it was last asked.
func (p *Proxy) ReachesAPI() bool {
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	for _, b := range p.pool.backends {
		if b.listed && b.health == ready {
			return true
		}
	}
	return false
}
