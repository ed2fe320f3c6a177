package snapshot

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Trait is a fact about a pod's program, drawn from fields that a snapshot must not keep.
type Trait string

// The traits that rules ask about.
const (
	// TraitJVM marks a Java program.
	TraitJVM Trait = "jvm"
	// TraitTool marks a pod whose first container runs a client or idles, whatever server its image holds.
	TraitTool Trait = "tool"
	// TraitSleeps marks a pod in which a command only sleeps, and any other container is the pause image.
	TraitSleeps Trait = "sleeps"
	// TraitRemoteWrite marks a Prometheus in agent mode, which only forwards its samples.
	TraitRemoteWrite Trait = "remote-write"
	// TraitLeaderElection marks a program that is told to elect a leader, and TraitNoLeaderElection one that is told
	// not to.
	TraitLeaderElection   Trait = "leader-election"
	TraitNoLeaderElection Trait = "no-leader-election"
	// TraitSleepAndMore marks a pod with a preStop hook that sleeps and also does more.
	TraitSleepAndMore Trait = "prestop-sleep-and-more"
	// TraitSQLite marks a program whose settings name a database that runs inside it, such as SQLite or H2.
	TraitSQLite Trait = "sqlite"
	// TraitInMemoryStore marks a program whose settings tell it to keep its data or its sessions in memory.
	TraitInMemoryStore Trait = "in-memory-store"
	// TraitUsesTopics marks a program whose settings name a topic or a consumer group, as of Kafka.
	TraitUsesTopics Trait = "uses-topics"
	// TraitDropsTables marks a program whose settings have it drop and create its database's tables at each start.
	TraitDropsTables Trait = "drops-tables"
	// TraitBackendAlone marks a container that is called a backend, and has no setting that could lead to a database.
	TraitBackendAlone Trait = "backend-alone"
	// TraitExternalDatabase marks a Grafana that keeps its dashboards and users in a database server.
	TraitExternalDatabase Trait = "external-database"
)

// SettingsTrait marks a pod that sets the variables of a server, such as "mysql", and none with an address to
// connect to.
func SettingsTrait(server string) Trait { return Trait("settings:" + server) }

// componentTrait begins the trait that holds Spec.Component.
const componentTrait = "component:"

// Component is the part of Thanos or Loki that the pod runs, such as "ingester", or "" if its arguments name none.
func (s *Spec) Component() string {
	name, _ := s.traitAfter(componentTrait)
	return name
}

// traitAfter gives the rest of the first trait that begins with a prefix.
func (s *Spec) traitAfter(prefix string) (rest string, found bool) {
	for _, trait := range s.Traits {
		if rest, found := strings.CutPrefix(string(trait), prefix); found {
			return rest, true
		}
	}
	return "", false
}

// These traits end with the name of a container.
const (
	schedulerTrait  = "scheduler:"
	delaysExitTrait = "delays-exit:"
)

// Scheduler names a container whose command starts periodic tasks, such as celery beat or cron. It may be empty.
func (s *Spec) Scheduler() string {
	name, _ := s.traitAfter(schedulerTrait)
	return name
}

// DelaysItsExit reports whether a container is told to keep working for a while after SIGTERM.
func (s *Spec) DelaysItsExit(c *corev1.Container) bool { return s.Has(Trait(delaysExitTrait + c.Name)) }

var schedulerCommand = regexp.MustCompile(`\bcelery\b.*\s(?:beat|--beat|-B)\b|\bschedule:(?:work|run)\b|` +
	`(?:^|[\s/;&])(?:crond?|supercronic|go-crond|ofelia|clockwork|rqscheduler|celerybeat|runapscheduler)(?:$|[\s;&])`)

func containerTraitsOf(c *corev1.Container) []Trait {
	traits := slices.Concat(handlerTraitsOf(c), hookTraitsOf(c), shieldTraitsOf(c))
	command := strings.Join(slices.Concat(c.Command, c.Args), " ")
	if mentions(command, "celery", "schedule", "cron", "ofelia", "clockwork") && schedulerCommand.MatchString(command) {
		traits = append(traits, Trait(schedulerTrait+c.Name))
	}
	// The Cloud SQL and AlloyDB proxies have this flag.
	if strings.Contains(command, "--min-sigterm-delay") {
		traits = append(traits, Trait(delaysExitTrait+c.Name))
	}
	return traits
}

// serverSettings gives the server that reads the variables which begin with a word.
var serverSettings = map[string]string{
	"MYSQL": "mysql", "MARIADB": "mysql", "POSTGRES": "postgres", "POSTGRESQL": "postgres", "PGDATA": "postgres",
	"MONGO": "mongo", "MONGODB": "mongo", "MSSQL": "mssql", "CLICKHOUSE": "clickhouse", "ETCD": "etcd",
	"ZOO": "zookeeper", "CASSANDRA": "cassandra", "KAFKA": "kafka", "RABBITMQ": "rabbitmq", "MINIO": "minio",
	"ES": "elasticsearch", "discovery.type": "elasticsearch", "REDIS": "redis",
}

var (
	componentImage  = regexp.MustCompile(`thanos|loki`)
	addressVariable = regexp.MustCompile(`(?:HOST|HOSTNAME|URL|URI|ADDR|ADDRESS|DSN|SERVER|BROKER|ENDPOINT)S?$`)
	components      = []string{
		"receive", "rule", "compact", "store", "query", "query-frontend", "sidecar", "tools",
		"all", "write", "read", "backend", "ingester", "compactor", "distributor", "querier", "query-scheduler",
		"index-gateway", "ruler",
	}
)

// traitsVariable hands traits on to a pod that is made from a Spec. See Spec.Copy.
const traitsVariable = "SPOTCHAOS_TRAITS"

// Copy returns a pod spec that keeps the traits when it is reduced again, as it is in a rehearsal.
func (s *Spec) Copy() *corev1.PodSpec {
	spec := s.DeepCopy()
	if len(s.Traits) > 0 && len(spec.Containers) > 0 {
		names := make([]string, len(s.Traits))
		for i, trait := range s.Traits {
			names[i] = string(trait)
		}
		spec.Containers[0].Env = []corev1.EnvVar{{Name: traitsVariable, Value: strings.Join(names, ",")}}
	}
	return spec
}

var jvmImage = regexp.MustCompile(
	`(?:^|[-_:])(?:java|jdk|jre|openjdk|temurin|amazoncorretto|spring|tomcat)(?:$|[-_:@\d])`)

var tools = []string{
	"sleep", "tail", "psql", "pg_dump", "pg_isready", "mysql", "mysqldump", "mongosh", "mongodump", "redis-cli", "etcdctl",
}

// traitSigns says, for each trait, how a container shows it.
var traitSigns = []struct {
	trait Trait
	shows func(*corev1.Container) bool
}{
	{TraitJVM, func(c *corev1.Container) bool {
		return setsVariable(c, "JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JVM_OPTS", "CATALINA_OPTS",
			"SPRING_PROFILES_ACTIVE") ||
			(len(c.Command) > 0 && path.Base(c.Command[0]) == "java") || jvmImage.MatchString(path.Base(c.Image))
	}},
	{TraitRemoteWrite, func(c *corev1.Container) bool {
		return slices.Contains(c.Args, "--agent") || slices.Contains(c.Args, "--enable-feature=agent")
	}},
	{TraitLeaderElection, func(c *corev1.Container) bool { return slices.Contains(electionSettings(c), true) }},
	{TraitNoLeaderElection, func(c *corev1.Container) bool { return slices.Contains(electionSettings(c), false) }},
	{TraitSQLite, func(c *corev1.Container) bool {
		return slices.ContainsFunc(c.Env, namesSQLite) || slices.ContainsFunc(c.Args, isSQLiteSetting)
	}},
	{TraitInMemoryStore, func(c *corev1.Container) bool { return slices.ContainsFunc(c.Env, storesInMemory) }},
	{TraitUsesTopics, func(c *corev1.Container) bool { return slices.ContainsFunc(c.Env, namesTopic) }},
	{TraitDropsTables, func(c *corev1.Container) bool { return slices.ContainsFunc(c.Env, dropsTables) }},
	{TraitBackendAlone, isBackendAlone},
	{
		TraitExternalDatabase, func(c *corev1.Container) bool {
			return setsVariable(c, "GF_DATABASE_HOST", "GF_DATABASE_URL")
		},
	},
}

// Has reports whether any container showed the trait.
func (s *Spec) Has(trait Trait) bool { return slices.Contains(s.Traits, trait) }

func traitsOf(spec *corev1.PodSpec) (traits []Trait) {
	if len(spec.Containers) == 0 {
		return nil
	}
	first := &spec.Containers[0]
	if len(first.Env) > 0 && first.Env[0].Name == traitsVariable {
		for name := range strings.SplitSeq(first.Env[0].Value, ",") {
			traits = append(traits, Trait(name))
		}
		return traits
	}
	if words := slices.Concat(first.Command, first.Args); len(words) > 0 && slices.Contains(tools, path.Base(words[0])) {
		traits = append(traits, TraitTool)
	}
	if onlySleeps(spec.Containers) {
		traits = append(traits, TraitSleeps)
	}
	for _, sign := range traitSigns {
		for i := range spec.Containers {
			if sign.shows(&spec.Containers[i]) {
				traits = append(traits, sign.trait)
				break
			}
		}
	}
	running := (&Spec{PodSpec: *spec}).LongRunning()
	for i := range running {
		traits = append(traits, containerTraitsOf(&running[i])...)
	}
	if slices.ContainsFunc(running, sleepsAndDoesMore) {
		traits = append(traits, TraitSleepAndMore)
	}
	if name := componentOf(first); name != "" {
		traits = append(traits, Trait(componentTrait+name))
	}
	return append(traits, settingsOf(first)...)
}

// settingsOf is empty for a container that may be a client, since clients use the same variables.
func settingsOf(c *corev1.Container) (traits []Trait) {
	for _, variable := range c.Env {
		word, _, _ := strings.Cut(variable.Name, "_")
		if server := serverSettings[word]; server != "" && !slices.Contains(traits, SettingsTrait(server)) {
			traits = append(traits, SettingsTrait(server))
		}
	}
	isAddress := func(v corev1.EnvVar) bool { return addressVariable.MatchString(v.Name) }
	if len(traits) == 0 || len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, isAddress) {
		return nil
	}
	return traits
}

// componentOf reads Thanos's subcommand, or Loki's -target. The command may be a shell script.
func componentOf(c *corev1.Container) string {
	if !componentImage.MatchString(c.Image) {
		return ""
	}
	for word := range strings.FieldsSeq(strings.Join(slices.Concat(c.Command, c.Args), " ")) {
		name, isTarget := strings.CutPrefix(strings.TrimLeft(word, "-"), "target=")
		name, _, _ = strings.Cut(name, ",")
		switch {
		case slices.Contains(components, name):
			return name
		case isTarget:
			return "other"
		}
	}
	return ""
}

// electionName matches the flags and variables that configure leader election, and electionSwitch those that turn
// it on or off.
var (
	electionName   = regexp.MustCompile(`(?i)leader[-_.]?elect|^-+election-id$`)
	electionSwitch = regexp.MustCompile(`(?i)elect(?:ion)?(?:[-_.]enabled?)?$`)
)

// electionSettings says, for each setting of leader election that can be read, whether it is for or against.
func electionSettings(c *corev1.Container) (settings []bool) {
	note := func(name, value string) {
		if mentions(name, "elect") && electionName.MatchString(name) {
			off := electionSwitch.MatchString(name) && strings.EqualFold(value, "false")
			settings = append(settings, off == mentions(name, "disable"))
		}
	}
	for _, arg := range slices.Concat(c.Command, c.Args) {
		if name, value, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") {
			note(name, value)
		}
	}
	for _, variable := range c.Env {
		if variable.Value != "" {
			note(variable.Name, variable.Value)
		}
	}
	return settings
}

func setsVariable(c *corev1.Container, names ...string) bool {
	return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool {
		return slices.Contains(names, v.Name) && (v.Value != "" || v.ValueFrom != nil)
	})
}
