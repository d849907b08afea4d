// `Scenarios.exe <method>` does what a user would in Unity, for the JSON on stdin, and prints what came of it as JSON.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Reflection;
using MLAgentsTransfer;
using MLAgentsTransfer.Ball;
using MLAgentsTransfer.Core;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using Unity.MLAgents.Sensors.Reflection;
using Unity.MLAgents.SideChannels;
using UnityEditor;
using UnityEditor.Build;
using UnityEditor.Build.Reporting;
using UnityEngine;

public class Walker : Agent, ITeacherObservations
{
    [Observable] public float Speed;
    public Radar Radar;
    public int Calls;

    public override void CollectObservations(VectorSensor sensor) => sensor.AddObservation(-1);

    public void CollectTeacherObservations(VectorSensor sensor)
    {
        sensor.Observe("calls", ++Calls);
        Radar.Sensor.AddObservation(10 * Calls);
    }
}

public class Radar : SensorComponent
{
    public class Filled : VectorSensor, IDisposable
    {
        public int Disposals;
        public Filled() : base(1, "Radar") { }
        public void Dispose() => Disposals++;
    }

    public Filled Sensor;
    public override ISensor[] CreateSensors() => new ISensor[] { Sensor = new Filled() };
}

public class Gun : ActuatorComponent, IActuator
{
    public override ActionSpec ActionSpec => new ActionSpec { NumContinuousActions = 1, BranchSizes = new[] { 2 } };
    public string Name => "Gun";
    public override IActuator[] CreateActuators() => new IActuator[] { this };
}

public class Scout : Agent, INamedActions
{
    public enum Mood { Calm, Angry = 5 }

    [Observable] public float Ammo;
    [Observable] public Vector3 Home;
    [Observable] public Mood Temper;
    public bool IsEdited;

    public override void CollectObservations(VectorSensor sensor)
    {
        if (IsEdited)
        {
            sensor.Observe("speed", 1);
        }
        sensor.Observe("position", new Vector3(2, 3, 4));
        sensor.AddObservation(5);
        sensor.Observe("turn", Quaternion.identity);
        sensor.Observe("is grounded", true);
        sensor.Observe("joints", new[] { 6f, 7f });
        sensor.ObserveOneHot("mood", Mood.Angry);
        if (IsEdited)
        {
            sensor.Observe("wind", new Vector2 { x = 8, y = 9 });
            sensor.Observe("health", 10);
        }
        else
        {
            sensor.Observe("speed", 1);
            sensor.Observe("time", 11);
            sensor.Observe("luck", 12);
        }
    }

    public void NameActions(ActionNames names)
    {
        names.Continuous(IsEdited ? new[] { "throttle", "steer" } : new[] { "steer", "throttle" });
        names.Branch("gear", IsEdited ? new[] { "back", "idle" } : new[] { "idle", "forward", "back" });
    }
}

public static class Scenarios
{
    static void Main(string[] arguments)
    {
        CultureInfo.CurrentCulture = new CultureInfo("tr-TR"); // which has a decimal comma, and another order
        var method = typeof(Scenarios).GetMethod(arguments[0]);
        var given = method.GetParameters().Select(each => typeof(JsonUtility).GetMethod("FromJson")
            .MakeGenericMethod(each.ParameterType).Invoke(null, new object[] { Console.In.ReadToEnd() }));
        var json = JsonUtility.ToJson(method.Invoke(null, given.ToArray()));
        Console.Write(string.Concat(json.Select(each => each < 128 ? $"{each}" : $"\\u{(int)each:X4}")));
    }

    static GameObject Child(Component parent, bool isActive = true)
    {
        var child = new GameObject("Old Sensors");
        child.transform.SetParent(parent.transform, false);
        child.SetActive(isActive);
        return child;
    }

    static Walker WithOldSensors()
    {
        var agent = new GameObject("Walker").AddComponent<BehaviorParameters>().gameObject.AddComponent<Walker>();
        var parked = Child(agent, false);
        agent.Radar = parked.AddComponent<Radar>();
        Child(parked.transform).AddComponent<CameraSensorComponent>();
        Child(parked.transform, false).AddComponent<RayPerceptionSensorComponentBase>();
        var teacher = agent.gameObject.AddComponent<TeacherSensor>();
        (teacher.Parked, teacher.VectorSize, teacher.StackedVectors) = (new[] { parked, null, parked }, 1, 2);
        return agent;
    }

    static void Play(bool withTrainer) => (Application.isPlaying, Academy.IsInitialized, Academy.HasTrainer) = (true, true, withTrainer);

    static object Sent(Agent agent) =>
        agent.CollectSensors().Select(each => new { name = each.GetName(), shape = each.GetObservationSpec().Shape }).ToList();

    public static object Presence(string situation)
    {
        var agent = WithOldSensors();
        var teacher = agent.GetComponent<TeacherSensor>();
        Play(situation != "no trainer");
        switch (situation)
        {
            case "the Inspector": (Application.isPlaying, Academy.IsInitialized) = (false, false); break;
            case "a prefab asset": Application.isPlaying = false; break;
            case "unticked": teacher.enabled = false; break;
            case "active": teacher.Parked[0].SetActive(true); break;
            case "no child": teacher.Parked[0].transform.SetParent(null, false); break;
            case "itself": teacher.Parked[0] = agent.gameObject; break;
            case "empty": teacher.Parked[0] = Child(agent, false); break;
            case "no agent": teacher.enabled = false; Child(agent).AddComponent<TeacherSensor>(); break;
            case "no script":
                var plain = new GameObject("Plain").AddComponent<BehaviorParameters>().gameObject.AddComponent<Agent>();
                plain.gameObject.AddComponent<TeacherSensor>().VectorSize = 3;
                return new { sensors = Sent(plain), errors = Debug.Errors };
            case "HeuristicOnly" or "InferenceOnly":
                Enum.TryParse(situation, out agent.GetComponent<BehaviorParameters>().BehaviorType);
                break;
        }
        return new { sensors = Sent(agent), again = Sent(agent), errors = Debug.Errors, hasAcademy = Academy.IsInitialized };
    }

    public static object Decisions()
    {
        var agent = WithOldSensors();
        Play(true);
        var sensors = agent.CollectSensors();
        var seen = new List<List<float>[]> { agent.Decide(), agent.Decide() };
        seen.Add(sensors.Select(ObservationWriter.Read).ToArray()); // as a demonstration's recorder does
        agent.EndEpisode();
        seen.Add(agent.Decide());
        sensors.OfType<IDisposable>().ToList().ForEach(each => each.Dispose());
        var pictures = sensors.Where(each => each.GetCompressionSpec().IsPng).Select(each => (int)each.GetCompressedObservation()[0]);
        return new { seen, pictures, disposals = agent.Radar.Sensor.Disposals };
    }

    public static object Costs(string situation)
    {
        var agent = new GameObject("Walker").AddComponent<BehaviorParameters>().gameObject.AddComponent<Walker>();
        var hits = Child(agent).AddComponent<CostSensor>();
        hits.CostName = "Wall hits ";
        Play(situation != "no trainer");
        hits.enabled = situation != "unticked";
        Enum.TryParse(situation, out agent.GetComponent<BehaviorParameters>().BehaviorType);
        var sensors = Sent(agent);
        var seen = new[] { new float[0], new[] { 1, 0.5f }, new[] { -1f, 2 }, new[] { float.NaN, 2 }, new[] { float.PositiveInfinity }, new float[0] }
            .Select(costs =>
            {
                costs.ToList().ForEach(hits.AddCost);
                agent.CollectSensors(); // as the Inspector does
                return agent.Decide()[0];
            }).ToList();
        return new { sensors, seen, errors = Debug.Errors };
    }

    /// <summary>Presses Play twice with no reload of the scripts, as the engine would with a trainer that asks or not.</summary>
    static void PlayWith(string request, params Agent[] agents)
    {
        const BindingFlags hidden = BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance;
        var atLoad = typeof(TeacherSensor).Assembly.GetTypes().SelectMany(each => each.GetMethods(hidden))
            .Where(each => each.IsDefined(typeof(RuntimeInitializeOnLoadMethodAttribute))).ToList();
        atLoad.Concat(atLoad).ToList().ForEach(each => each.Invoke(null, null));
        Play(true);
        Academy.Request = request == "" ? (Guid?)null : new Guid(request);
        Array.ForEach(agents, each => each.LazyInitialize());
        foreach (var script in GameObject.All.SelectMany(each => each.GetComponents<MonoBehaviour>()).ToList())
        {
            script.GetType().GetMethod("Start", hidden)?.Invoke(script, null);
        }
    }

    /// <summary>The messages that go out with that step's decisions.</summary>
    static string[] Step()
    {
        Academy.Instance.EnvironmentStep();
        var queue = SideChannelManager.Channels.Single().Queue;
        var sent = queue.Select(Convert.ToBase64String).ToArray();
        queue.Clear();
        return sent;
    }

    static Scout NewScout(string behaviorName, bool isEdited)
    {
        var behavior = new GameObject("Scout").AddComponent<BehaviorParameters>();
        var agent = behavior.gameObject.AddComponent<Scout>();
        (agent.IsEdited, behavior.BehaviorName) = (isEdited, behaviorName);
        behavior.ObservableAttributeHandling = ObservableAttributeOptions.ExamineAll;
        (behavior.BrainParameters.VectorObservationSize, behavior.BrainParameters.NumStackedVectorObservations) = (isEdited ? 17 : 16, 2);
        behavior.BrainParameters.ActionSpec = new ActionSpec { NumContinuousActions = 2, BranchSizes = new[] { isEdited ? 2 : 3 } };
        var rays = Child(agent).AddComponent<RayPerceptionSensorComponentBase>();
        rays.DetectableTags = (isEdited ? new[] { "Wall", "Mine", "Größe" } : new[] { "Wall", "Größe" }).ToList();
        (rays.SensorName, rays.MaxRayDegrees, rays.ObservationStacks) = (isEdited ? "Eyes" : "Rays", 92.5f, 2);
        agent.gameObject.AddComponent<GridSensorComponent>().DetectableTags = isEdited ? new[] { "Mine", "Wall" } : new[] { "Wall", "Food" };
        if (isEdited)
        {
            agent.gameObject.AddComponent<Gun>();
        }
        return agent;
    }

    public static object Layouts(string request)
    {
        var (waiting, first, second, late) = (NewScout("Old", false), NewScout("Old", false), NewScout("Old", false), NewScout("New", true));
        var unseen = NewScout("Scripted", false);
        (waiting.WantsDecision, unseen.GetComponent<BehaviorParameters>().BehaviorType) = (false, BehaviorType.HeuristicOnly);
        PlayWith(request, waiting, first, second, unseen);
        var steps = new List<string[]> { Step(), Step() };
        late.LazyInitialize();
        steps.AddRange(new[] { Step(), Step() });
        return new { steps, old = Sent(first), now = Sent(late), seen = first.Decide().Last(), errors = Debug.Errors, objects = GameObject.All.Count };
    }

    public static object TeachersLayout(string request)
    {
        var agent = WithOldSensors();
        var rays = agent.GetComponent<TeacherSensor>().Parked[0].AddComponent<RayPerceptionSensorComponentBase>();
        rays.DetectableTags = new List<string> { "Old" };
        Child(agent).AddComponent<RayPerceptionSensorComponentBase>().DetectableTags = new List<string> { "New", "Newer" };
        PlayWith(request, agent);
        return new { sent = Step(), sensors = Sent(agent) };
    }

    public static object MiscountedActions(string request)
    {
        var agent = NewScout("Old", false);
        agent.GetComponent<BehaviorParameters>().BrainParameters.ActionSpec = new ActionSpec { NumContinuousActions = 3, BranchSizes = new[] { 3 } };
        PlayWith(request, agent);
        return new { sent = Step(), sensors = Sent(agent), errors = Debug.Errors };
    }

    public static object Sorted(string[][] lists) => lists.Select(names => Names.InUnitysOrder(names, name => name));

    public static object Ball(string[] arguments)
    {
        BallScene.Open();
        var sensorSwitch = GameObject.All.Select(each => each.GetComponent<BallSensorSwitch>()).Single(each => each != null);
        try
        {
            sensorSwitch.Sensors = BallSensors.FromArguments(arguments) ?? sensorSwitch.Sensors;
        }
        catch (ArgumentException mistake)
        {
            return mistake.Message;
        }
        sensorSwitch.Apply();
        var agents = sensorSwitch.GetComponentsInChildren<BallAgent>();
        var (agent, inGame) = (agents[0], Sent(agents[0]));
        agent.transform.rotation = new Quaternion { z = 1, x = 2 };
        (agent.Ball.transform.position, agent.Ball.velocity) = (new Vector3(3, 4, 5), new Vector3(6, 7, 8));
        PlayWith("7c1d6f0e-52b4-4a39-9d57-3e8a41c0b6f2", agent);
        return new { inGame, sent = Step(), training = agents.Select(Sent).ToList(), seen = agent.Decide(), errors = Debug.Errors };
    }

    public static object Build(string[] systemAndOutcome)
    {
        Enum.TryParse(systemAndOutcome[0], out Application.platform);
        Enum.TryParse(systemAndOutcome[1], out BuildPipeline.Outcome);
        try
        {
            BallBuild.Headless();
        }
        catch (BuildFailedException failure)
        {
            Debug.LogError(failure.Message);
        }
        var asked = BuildPipeline.Asked;
        return new
        {
            built = $"{asked.locationPathName} {asked.target} {(StandaloneBuildSubtarget)asked.subtarget}",
            hasScene = File.Exists(asked.scenes.Single()),
            afterwards = $"{EditorUserBuildSettings.standaloneBuildSubtarget}",
            said = Debug.Messages.Concat(Debug.Errors).Single(),
        };
    }
}
