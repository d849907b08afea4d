// `Scenarios.exe <method>` does what a user would in Unity, for the JSON on stdin, and prints what came of it as JSON.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using MLAgentsTransfer;
using MLAgentsTransfer.Ball;
using MLAgentsTransfer.Core;
using MLAgentsTransfer.Editor;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using Unity.MLAgents.Sensors.Reflection;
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
        sensor.AddObservation(++Calls);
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

public class Gamepad : InputActuatorComponent { }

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

    public static object Menu()
    {
        var agent = WithOldSensors();
        var behavior = agent.GetComponent<BehaviorParameters>();
        var teacher = agent.GetComponent<TeacherSensor>();
        behavior.BrainParameters.ActionSpec = new ActionSpec { NumContinuousActions = 2, BranchSizes = new[] { 3 } };
        behavior.ObservableAttributeHandling = ObservableAttributeOptions.ExamineAll;
        teacher.VectorSize = 0;
        teacher.Parked[0].SetActive(!(teacher.enabled = false));
        var rays = Child(agent).AddComponent<RayPerceptionSensorComponentBase>();
        rays.DetectableTags = new List<string> { "wall", "food" };
        var grid = agent.gameObject.AddComponent<GridSensorComponent>();
        grid.DetectableTags = new[] { "wall", "food" };
        MapMenu.Print();
        Selection.activeGameObject = rays.gameObject;
        MapMenu.Print();
        var (before, unchanged) = (AgentReader.Read(agent), EditorGUIUtility.systemCopyBuffer);
        MapMenu.Remember();

        teacher.Parked[0].SetActive(!(teacher.enabled = true));
        rays.DetectableTags.Insert(1, "enemy");
        (rays.SensorName, rays.RaysPerDirection, rays.MaxRayDegrees, rays.AlternatingRayOrder) = ("Eyes", 4, 92.5f, false);
        grid.DetectableTags = new[] { "enemy", "wall" };
        behavior.BrainParameters.VectorObservationSize = 3;
        agent.gameObject.AddComponent<Gun>();
        MapMenu.Print();
        var (now, edited) = (AgentReader.Read(agent), EditorGUIUtility.systemCopyBuffer);
        Play(true);
        MapMenu.Print();
        return new { before, unchanged, now, edited, sent = Sent(agent), errors = Debug.Errors };
    }

    public static object InputActuator()
    {
        var agent = WithOldSensors();
        var pad = agent.gameObject.AddComponent<Gamepad>();
        var before = AgentReader.Read(agent);
        agent.gameObject.AddComponent<Gun>();
        var moved = ConfigText.Maps(before, AgentReader.Read(agent));
        pad.Buttons++;
        return new { moved, grown = ConfigText.Maps(before, AgentReader.Read(agent)), devices = InputActuatorComponent.Devices };
    }

    public static object Maps(AgentLayout[][] edits) => edits.Select(each => ConfigText.Maps(each[0], each[1]));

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
        Play(true);
        return new { inGame, training = agents.Select(Sent).ToList(), seen = agent.Decide(), layout = AgentReader.Read(agent), errors = Debug.Errors };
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
